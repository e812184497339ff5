"""What a column's name suggests. A name is only ever a hint, and the draft says when it relied on one."""

import re

_PROTECTED = {
    "sex or gender": r"sex|gender|male|female|geschlecht|sexo|sexe|genero|salutation",
    "marital status": r"marital|marriage|married|civil status|family status|personal status|estado civil|familienstand",
    "age": r"^(?!.*\b(account|acct|credit|loan|car|vehicle|file|trade|line|business|company|property|building|oldest"
    r"|history|bureau|address|phone|device|email)\b).*\b(age|edad|alter)|birth|birthdate|birthday|dob|yob|born",
    "race or ethnicity": r"race|racial|ethnic|ethnicity|hispanic|caste|minority",
    "national origin": r"nationality|national origin|citizen|citizenship|foreign worker|foreigner|immigrant"
    r"|immigration|country of origin|language",
    "religion": r"religion|religious|faith",
    "disability or health": r"disability|disabled|handicap|pregnant|pregnancy",
    "sexual orientation": r"sexual orientation",
    "receipt of public assistance": r"public assistance|welfare",
    "a telephone listing": r"^(has |own )?telephone( listing| listed)?$",
}
ID = re.compile(
    r"\b(id|uuid|guid|key|ref|reference|identifier)$|^id\b|^(index|row|unnamed 0)$|(loan|app|cust|member)id$"
)
NUMBERED = re.compile(
    r"\b(loan|application|app|account|acct|contract|case|customer|client|member|serial|sequence) (no|nr|num|number)$"
)
BORROWER = re.compile(r"\b(borrower|customer|cust|client|member|person|obligor|user|applicant|debtor|party)")
PERSONAL = re.compile(
    r"\b(e ?mail( address)?|ssn|social security( number)?|passport|iban|(phone|mobile) (no|number)|url)$"
    r"|^((first|last|full|given|family|customer|client|borrower|applicant) ?)?name$|^surname$|^(street|address)$"
)
POSTCODE = re.compile(r"\b(zip|zipcode|postcode|postal|post code|plz|census tract)\b")
WEIGHT = re.compile(r"^((sample|sampling|case|row|obs) )?(weight|wgt)s?$")
PRICED = re.compile(r"^((sub|loan|risk) )?grade$|\b(int|interest) rate$|^apr$|^funded (amnt|amount)")
CODED = re.compile(r"\b(code|type|category|purpose|region|branch|state|channel|product|occupation|education|industry)$")
DATED = re.compile(r"\b(date|dt|opened|originated|issued|disbursed|booked)\b|\w d$")
ORIGINATION = re.compile(
    r"\b(issue|issued|orig|origination|originated|disburs\w+|booked|booking|funded|funding|application|applied|app"
    r"|approval|approved|decision|granted|vintage|loan date|loan start)\b"
)
LOAN_YEAR = re.compile(rf"^(year|vintage|cohort)$|{ORIGINATION.pattern}.*\b(year|yr|fy)$")
NOT_ORIGINATION = re.compile(
    r"\b(last|next|earliest|oldest|first|since|birth|dob|end|maturity|due|closed?|default|expiry|exp|updated?|snapshot"
    r"|export|report|employment|hired?|passport|document|licen[cs]e)\b"
)


def words_of(name: str) -> str:
    """A name as lower-case words.

    >>> words_of("LastPymnt_D2")
    'last pymnt d 2'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).casefold()


def protected_ground(name: str) -> str | None:
    words = words_of(name)
    return next((ground for ground, pattern in _PROTECTED.items() if re.search(rf"\b({pattern})\b", words)), None)
