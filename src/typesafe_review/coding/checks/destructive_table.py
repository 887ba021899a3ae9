"""Commands that lose something for good. `shell.patterns` explains the notation."""

from ..shell.command import UNKNOWN_TEXT
from ..shell.patterns import Table

_SOURCE_FILE = (
    "|".join(
        f"*.{suffix}"
        for suffix in "py js jsx ts tsx json md txt go rs rb java c h cpp cs php css html yml yaml "
        "toml lock sh sql vue svelte kt swift scss xml mjs ini cfg tf".split()
    )
    + "|makefile|dockerfile|gemfile"
)
_CLUSTER_STATE = (
    "ns|ns/*|namespace*|pv|pvc|pv/*|pvc/*|persistentvolume*|deploy*|sts|statefulset*|ds|daemonset*"
    "|svc|svc/*|service*|secret*|cm|configmap*|crd*|customresourcedefinition*|node*|ingress*|all"
    "|*,*"
)
_TERRAFORM = "terraform|tofu|terragrunt"
_DOCKER = "docker|podman|nerdctl"
_LOOKS = "!config|list|read|describe|show"
_MANAGE = "manage|django-admin"

DESTRUCTIVE = Table(
    {
        "discards uncommitted work": f"""
            git reset --hard|--merge
            git checkout -f|--force
            git checkout * -- !--ours|--theirs
            git checkout * * !-b|-B|-t|--track|--orphan|--ours|--theirs
            git checkout .|./*|*/|{_SOURCE_FILE} !-b|-B|-t|--track|--orphan|--ours|--theirs
            git checkout --pathspec-from-file
            git checkout . --ours|--theirs
            git checkout-index -f|--force
            git switch -f|--force|--discard-changes
            git restore !-S|--staged|--ours|--theirs
            git restore -W|--worktree
            git read-tree --reset -u
            git clean -f|--force|-d|-x|-X !-n|-i
            git rm -f|--force !--cached|-n
            git stash drop|clear
            git worktree remove -f|--force
            git submodule deinit|update -f|--force
            hg revert|purge|strip
            hg update|up -C|--clean
            svn revert
            jj abandon
        """,
        "discards commits or rewrites shared history": """
            git push -f|--force|--mirror|-d|--delete|--prune !-n
            git push ... +*|:* !-n
            git branch -D
            git branch -d|--delete -f|--force
            git reflog expire|delete|drop
            git gc --prune !--prune=never
            git prune !-n
            git update-ref -d
            git filter-branch|filter-repo !--analyze
            git-filter-repo|bfg !--analyze
        """,
        "deletes files for good": """
            rsync --delete|--del|--delete-after|--delete-before|--delete-during !-n
            rsync --delete-excluded|--delete-delay !-n
            rclone delete|deletefile|purge|sync !-n
            restic forget|prune
            borg delete|prune !-n
            crontab -r
            userdel|deluser -r|--remove|--remove-home
        """,
        "erases a disk or a volume": """
            mkfs|mke2fs|mkswap|blkdiscard|lvremove|vgremove|pvremove|lvreduce *
            wipefs -a|--all|-o !-n
            sgdisk -Z|-z|--zap-all|--zap|-d|--delete|-o|--clear
            sfdisk --delete
            parted ... rm|mklabel|mktable
            cryptsetup luksformat|erase|lukserase
            mdadm --zero-superblock
            diskutil erase*|zerodisk|secureerase|partitiondisk
            zfs destroy|rollback !-n
            zpool destroy
            btrfs subvolume delete
        """,
        "deletes stored data": f"""
            dropdb|dropuser|pg_dropcluster *
            pg_restore -c|--clean
            mysqladmin ... drop
            mongorestore|mongoimport --drop
            redis-cli|valkey-cli|keydb-cli flushall|flushdb
            redis-cli|valkey-cli|keydb-cli del|unlink {UNKNOWN_TEXT}
            consul kv delete -recurse
            influx bucket|org delete
            influx delete
            pg_resetwal * !-n
            etcdctl del --prefix|--from-key
            kafka-topics|kafka-consumer-groups --delete
            kafka-delete-records
            rabbitmqctl reset|force_reset|purge_queue|delete_queue|delete_vhost
            rails|rake ... db:drop*|db:reset|db:purge*|db:migrate:reset|db:truncate_all
            npm|pnpm|yarn|bun|make ... db:reset|db:drop|db-reset|db-drop|reset-db|drop-db
            prisma migrate reset
            prisma db push --force-reset|--accept-data-loss
            sequelize|sequelize-cli|typeorm db:drop|db:migrate:undo:all|schema:drop
            {_MANAGE} flush|reset_db
            {_MANAGE} migrate * zero
            python *manage.py flush|reset_db
            python *manage.py migrate * zero
            php *artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe
            php *console doctrine:database:drop|doctrine:schema:drop
            alembic downgrade base
            mix ecto.drop|ecto.reset
            flyway clean
            liquibase dropall|drop-all
            dotnet ef database drop
            sqlx|diesel|supabase database|db drop|reset
            turso db destroy
        """,
        "deletes containers, images or volumes": f"""
            {_DOCKER} system prune|reset
            {_DOCKER} volume rm|remove|prune
            {_DOCKER} container|network prune
            {_DOCKER} image prune -a|--all
            {_DOCKER} rm|rmi -f|--force|-v|--volumes
            {_DOCKER} container|image rm -f|--force|-v|--volumes
            {_DOCKER} stack|service|secret rm
            {_DOCKER} compose down|rm -v|--volumes|--rmi
            docker-compose|podman-compose down|rm -v|--volumes|--rmi
            vagrant destroy
            virsh undefine|vol-delete
        """,
        "deletes cluster resources": f"""
            kubectl|oc delete {_CLUSTER_STATE}|project
            kubectl|oc delete --all|-A|--all-namespaces|-f|--filename|-k|--kustomize|--force
            kubectl|oc drain
            helm uninstall|delete|del|un
            kind|minikube|eksctl|kops|flux|velero delete|uninstall
            k3d|argocd|velero * delete
            kubeadm reset
        """,
        "deletes cloud or hosted resources": f"""
            {_TERRAFORM} destroy|force-unlock
            {_TERRAFORM} apply -destroy|--destroy
            {_TERRAFORM} state|workspace rm|delete
            terragrunt run-all destroy
            pulumi destroy|down
            pulumi stack rm
            cdk|cdktf|sam|serverless|sls|sst|amplify destroy|delete|remove
            aws s3 rm|rb
            aws s3 sync --delete
            aws * delete-*|terminate-*|purge-*|batch-delete-*|deregister-*|schedule-key-deletion
            gcloud|az|doctl|hcloud|oci|scw|openstack|linode-cli ... delete|destroy|purge {_LOOKS}
            az ... delete-batch
            gcloud storage rm
            gsutil|bq|s3cmd|mc|azcopy rm|rb|del|remove
            gsutil rsync -d !-n
            heroku apps:destroy|destroy|pg:reset|addons:destroy
            fly|flyctl ... destroy
            vercel|railway remove|rm|delete
            netlify|firebase *:delete|database:remove
            wrangler|supabase ... delete
            gh|glab repo|release|issue|gist|secret|variable|project|ssh-key|gpg-key delete
            gh api ... delete -X|--method
            vault kv destroy
            vault kv metadata delete
            vault secrets disable
            npm|pnpm|yarn unpublish
            curl ... delete -X|--request !*localhost*|*127.0.0.1*
            curl -XDELETE !*localhost*|*127.0.0.1*
        """,
    }
)
