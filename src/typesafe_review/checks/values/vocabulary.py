"""Words that say whether capitals make a name."""

from ..language import MONTHS, WEEKDAYS, word_set

BUSINESSES = word_set(
    """airlines airport airways apartments arena bakery bank bar bistro cafe center centre cinema
    cinemas clinic club dental diner gallery garage grill hall hospital hostel hotel inc inn kitchen
    llc lodge lounge ltd motel motors museum park pharmacy pizzeria plaza resort restaurant salon
    spa stadium station studio suites tavern theater theatre trattoria"""
)
# The first or last word of a place, which an agent may well know from memory.
PLACES = word_set(
    """bay beach buenos cape city coast county district east el fort gulf hong island islands lake
    las los mount mountains new north old quarter rio river saint san santa sao south st. town
    valley west"""
)
_GRAMMAR = word_set(
    """about absolutely actually after all alright also although and another any anything are
    because before both but call can certainly check contact could did does done each either enjoy
    every excellent fine for from glad good goodbye got great happy has have hello here hey how
    however its just let like may maybe meanwhile merry most next not now okay once only our perfect
    please right shall should since some sorry sounds still sure thank thanks that the their then
    there these they this those though try understood unfortunately until use visit was welcome well
    what when where which while who why will with would yeah yes you your yours chef coach doctor
    miss mrs nurse officer prof professor sir madam"""
)
# What businesses put capitals on in their own products and pages.
TRADE = word_set(
    """access act account accounts address admin advanced agent amount annual app appointment
    arrival assistance assistant authentication authorization available baggage balance basic
    benefits billing booking business cabin cancellation cancelled card care cart case change chat
    checking checkout claim claims class code community complete confirmation confirmed cost credit
    current customer customers dashboard date debit delivered delivery department departure deposit
    desk details direct discount economy email emergency error express factor fee first flight form
    free front general gift guest guide help history home human information insurance international
    invoice item items key live login main management manager market member membership menu method
    mobile mode monthly name network new number office one online option options order orders out
    outbound overview page passenger password pay payment pending personal phone plan plus policy
    portal premium price privacy processing product profile program protection purchase refund
    relations request required reservation reset resources return returns review rewards room round
    sales savings security service services settings shipped shipping sign single social specialist
    standard status step store subscription summary support system team tech technical terms ticket
    time total tracking transfer transit travel trip two type update urgent user verification way"""
)
_CALENDAR = word_set(
    """afternoon birthday central christmas day daylight easter eastern eve evening friday halloween
    holiday holidays independence labor memorial morning mountain night pacific thanksgiving today
    tomorrow tonight valentine week weekend year celsius fahrenheit north south east west"""
)
# What any agent may know of without being told.
_HOUSEHOLD = word_set(
    """adobe amazon american amex android apple authenticator bluetooth calendar chrome discover
    docs drive dropbox edge ethernet excel explorer facebook fedex firefox gmail google instagram
    internet linkedin linux lyft mac mail maps mastercard medicaid medicare meet microsoft outlook
    paypal play postal royal safari slack stripe teams twitter uber venmo visa wallet whatsapp
    windows word yelp youtube zelle zoom advil ibuprofen tylenol america arabic australia britain
    british canada canadian chinese english europe european french german greek indian italian
    japanese kingdom korean mandarin mediterranean mexican portuguese spanish states thai vietnamese
    bureau commission control crisis cross federal health hotline internal lifeline line national
    poison prevention red revenue suicide text trade weather"""
)
NOT_NAMES = frozenset().union(BUSINESSES, _GRAMMAR, TRADE, _CALENDAR, _HOUSEHOLD, MONTHS, WEEKDAYS)
