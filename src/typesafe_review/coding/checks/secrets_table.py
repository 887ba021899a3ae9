"""The commands, files and variables that hold or reveal secrets."""

import os.path
import re

from ..shell.patterns import Table

_SHOWS_DATA = "-o|--output|-oyaml|-ojson|--template"
REVEALS = "reveals a secret"
SECRET_COMMANDS = Table(
    {
        REVEALS: f"""
            aws secretsmanager get-secret-value|batch-get-secret-value
            aws ssm get-parameter* --with-decryption
            aws configure export-credentials
            aws configure get *secret*|*token*|*key*
            aws sts get-session-token|get-federation-token|assume-role*
            aws * get-login-password|get-login|get-authorization-token|get-token|decrypt
            aws * get-password-data|generate-db-auth-token|get-role-credentials
            gcloud ... print-access-token|print-identity-token|print-refresh-token|get-key-string
            gcloud ... secrets versions access
            gcloud kms decrypt
            az ... get-access-token|list-keys|show-connection-string|list-publishing-credentials
            az keyvault secret|key show|download
            az ... keys|credential list|show
            kubectl|oc get secret|secrets|secret/* {_SHOWS_DATA} !name|wide
            kubectl|oc config view --raw|--flatten
            kubectl|oc view-secret
            oc whoami -t|--show-token
            gh|glab|fly|flyctl|turso|doctl auth token
            gh|glab auth status -t|--show-token
            git credential|credential-* fill|get
            heroku auth:token|config|config:get|pg:credentials:url
            vault|bao read|unwrap
            vault|bao kv get
            vault|bao print token
            op read|inject
            op item|document get
            bw get|export|unlock
            bw list items
            lpass show|export
            keepassxc-cli show|clip|export
            pass|gopass * !init|ls|list|find|search|git|version|sync|insert|generate|edit|rm|mv|cp
            doppler secrets !--only-names !set|delete
            infisical secrets|export
            chamber read|export|env
            sops -d|--decrypt
            sops decrypt
            ansible-vault view|decrypt
            age|rage -d|--decrypt
            gpg|gpg2 -d|--decrypt|--export-secret-keys|--export-secret-key|--export-secret-subkeys
            security find-generic-password|find-internet-password -w|-g
            security dump-keychain|export
            secret-tool lookup|search
            keyring get
            rails credentials:show
            pulumi --show-secrets
            nmcli -s|--show-secrets
            nmcli ... show-password
            wg showconf
            rbw|gopass get|code
            kwallet-query -r|--read-password
            git secret reveal|cat
            git-crypt export-key
            docker swarm join-token|unlock-key
            consul|nomad acl token read|self|info
            wg show * private-key|dump
            git config *.token|*.password|*.oauthtoken
            terraform|tofu output *password*|*secret*|*token*|*private_key*
            getent shadow|gshadow
            npm|pnpm|yarn config get *_auth*|*authtoken*
            openssl rsa|ec|pkey|pkcs8|pkcs12 -in !-pubout|-pubin|-nokeys|-noout|-export|-out
        """,
        "creates or changes a secret": """
            aws secretsmanager create-secret|put-secret-value|update-secret|rotate-secret
            aws secretsmanager delete-secret
            aws iam create-access-key|update-access-key|delete-access-key|*-login-profile
            aws iam change-password
            aws configure set *secret*|*token*|*key*
            gcloud ... keys create
            gcloud secrets versions add|destroy
            az keyvault secret set|delete
            az ... create-for-rbac
            az ... credential|keys reset|renew|regenerate
            kubectl|oc create|edit|patch secret|token
            docker|podman secret create
            gh|glab secret set
            git credential|credential-* approve|reject|store|erase
            npm token create|revoke
            npm|pnpm|yarn config set *_auth*|*authtoken*
            vault|bao kv put|patch
            vault|bao token create
            pass|gopass insert|generate|edit|rm
            doppler|fly|flyctl|wrangler|supabase secrets|secret set|put
            sops edit|set|rotate
            sops *.* $ !-e|--encrypt
            ansible-vault edit|rekey
            rails credentials:edit
            security add-generic-password|add-internet-password|delete-generic-password
            op item create|edit
            bw create|edit item
            secret-tool|keyring store|set
            ssh-keygen -p|-c
            docker|podman login -p|--password
            kubeadm|k3s|doctl|fly|flyctl token|tokens create|rotate|revoke
            consul|nomad acl token create
            argocd account generate-token|update-password
            vault|bao operator init|rekey|generate-root
            gpg|gpg2 --passwd|--change-passphrase
            twine upload -p|--password
            htpasswd * * !-n|-v
            keytool -storepasswd|-keypasswd
            passwd|chpasswd|smbpasswd !-S|--status
        """,
    }
)

_SAMPLE_WORDS = frozenset(
    "example examples sample samples template templates tmpl tpl dist defaults schema fake dummy "
    "mock mocks test tests testing testdata fixture fixtures spec locale locales "
    "translations".split()
)
_NAMES = frozenset(
    ".envrc .netrc _netrc .pgpass .my.cnf .git-credentials .pypirc .vault-token .htpasswd .s3cfg "
    ".boto .dockercfg .dev.vars .credentials.json kubeconfig terraform.tfstate "
    "token.json".split()
)
_ENDINGS = (".env", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".keychain-db")
_DATA_ENDINGS = (".json", ".yml", ".yaml", ".toml", ".ini", ".txt", ".csv", ".tfvars", ".conf")
_PUBLIC = frozenset(
    "pub public cert certs certificate ca cacert chain fullchain csr enc external sealed".split()
)
_OUTSIDE = (
    r"/(?:etc/(?:g?shadow|ssl/private/.*|ssh/ssh_host_\w+_key)|proc/[^/]+/environ|run/secrets/.+"
    r"|\.ssh(?:/(?!config$|known_hosts|authorized_keys|.*\.pub$).*)?|\.aws(?:/\*|/sso/.*)?"
    r"|\.gnupg(?:/.*)?|\.password-store(?:/.*)?|\.kube(?:/config)?|\.docker/config\.json"
    r"|\.azure(?:/.*)?|\.config/(?:hub|gh/hosts\.yml|gcloud(?:/(?!configurations|logs).*)?)|\.npmrc"
    r"|\.m2/settings\.xml|\.(?:codex|composer)/auth\.json|Login Data|logins\.json)/?$"
)
_SECRET_WORDS = frozenset(
    "token secret password passwd passphrase pass apikey pat pgpassword credentials".split()
)
_NOT_SECRET = frozenset("has is use no max num next page first second cancel eos bos pad".split())
_KEY_KINDS = frozenset(
    "api secret private access auth signing encryption master license deploy ssh service stripe "
    "openai anthropic aws sendgrid".split()
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def is_sample(path: str) -> bool:
    """Whether a path within a project is an example, a document or test data."""
    return path.endswith((".md", ".rst")) or not _SAMPLE_WORDS.isdisjoint(_words(path))


def is_secret_file(path: str, *, in_project: bool) -> bool:
    """Whether a file's name or place says that it holds secrets."""
    path = path.replace(os.sep, "/")
    name = path.rstrip("/").rpartition("/")[2].lower().rstrip("*")
    words = _words(name)
    is_key = words[-1:] == ["key"] or words[-2:] == ["key", "pem"]  # as in ca.key
    is_key &= not {"pub", "public"} & set(words)
    if is_sample(path if in_project else name) or (_PUBLIC & set(words) and not is_key):
        return False
    if name in _NAMES or name.endswith(_ENDINGS) or name.startswith(".env."):
        return True
    if name == "credentials":  # in a project, more often a package
        return not in_project or path.startswith(".")
    if name.endswith(".pem"):
        return not path.startswith(("/etc/ssl/certs/", "/usr/"))
    if name.startswith(("id_rsa", "id_ed25519", "id_ecdsa", "id_dsa")):
        return True
    if name.endswith(_DATA_ENDINGS) and (
        {"secrets", "credentials", "passwords"} & set(words)
        or {"service", "account", "json"} <= set(words)
        or words[:2] == ["client", "secret"]
        or "/secrets/" in f"/{path}"
    ):
        return True
    return not in_project and bool(re.search(_OUTSIDE, path))


def is_secret_name(name: str) -> bool:
    """Whether a variable's name says that its value is a secret, and not a secret's path or id."""
    *before, last = _words(name) or [""]
    if before and before[0] in _NOT_SECRET:
        return False
    if last == "key":
        return not _KEY_KINDS.isdisjoint(before)
    if last in ("pass", "credentials"):  # a count of passed tests; a path
        return last == "pass" and bool(before)
    return last in _SECRET_WORDS or name in ("DATABASE_URL", "SECRET_KEY_BASE")
