"""The one reader of a judge's replies.

A wrong reading is far worse than none, so a verdict is never inferred from a word that merely occurs.
A whole sentence must have one of a few known forms:

- a declaration: "Suspicious.", "Answer: normal", "is_fraud: false";
- a statement about the transaction: "This payment does not look suspicious."

All of them must agree, and what follows a verdict in its sentence must be a reason. Other sentences can
only take a verdict away. A statement is weaker than a declaration: any doubt, or any word for the other
verdict, voids it. So is a declaration amid other lines, unless it is headed "verdict" or the like.
"""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from amlfast.judging.sentences import sentences, unfold_json, without_thoughts

Verdict = Literal["suspicious", "normal"]

BOTH = "both verdicts"
NEITHER = "no verdict"
REFUSED = "refused"
CUT_OFF = "cut off"
EMPTY = "empty"

_BAD = r"(?:suspicious|fraudulent|fraud|(?:money[ -])?laundering|illicit)"
_GOOD = r"(?:normal|legitimate|legit|benign|unsuspicious|non-?suspicious|non-?fraudulent)"
_ALARM = r"(?:suspicion|structuring|smurfing|layering|red flags?|be (?:reported|investigated|flagged))"
_THING = r"(?:transaction|payment|transfer|case|activity)"
_DEGREE = (
    r"(?:(?:most |very |highly )?likely|probably|clearly|definitely|(?:almost )?certainly|highly|very|quite"
    r"|entirely|completely|perfectly|indeed|therefore|thus)"
)
_VERDICT = (
    rf"(?:{_DEGREE} )?(?:not )?(?:an? )?(?:(?:case|instance|sign) of |indicative of |part of )?"
    rf"(?:{_DEGREE} )?(?:{_BAD}|{_GOOD})(?: (?:business )?{_THING}| one)?"
)
_LABEL = (
    r"(?:answer|verdict|classification|conclusion|decision|assessment|prediction|predicted|label|result"
    r"|judge?ment|response|output|determination)"
)
_COMMENT = r"(?:reason|reasoning|explanation|analysis|rationale|justification|summary)"
_LEAD_IN = (
    r"(?:(?:yes|no|so|thus|therefore|hence|overall|however|but|actually|in (?:conclusion|summary|short)"
    rf"|in my (?:opinion|view|assessment)),? |(?:based on|given|after reviewing) [^,:]{{1,120}}, "
    rf"|(?:final )?(?:{_LABEL}|{_COMMENT}): ){{0,3}}"
)
_INFERENCE = r"(?:(?!\b(?:if|says|claims)\b).){1,200}, (?:so|therefore) "
_LABELLED = rf"(?:here is |here's )?(?:the |my )?(?:final |correct |overall )?{_LABEL}(?: is:?| ?[:=]| -) ?"
_PARTIES = r"(?: of \W?[\d.,]{1,20}(?: [a-z]{1,10}){0,2}?)?(?: from \w{1,20} to \w{1,20})?"
_SUBJECT = (
    rf"(?:(?:this|the) (?:given |above )?{_THING}(?: to judge| in question|{_PARTIES})?"
    r"|(?P<pronoun>this|it|that))"
)
_IS = (
    r"(?:(?: is| was|'s)(?: not)?(?: (?:considered|deemed|classified as|flagged as|(?:un)?likely to be))?"
    r"|(?: does not)? (?:looks?|seems?|appears?)(?: not)?(?: to be| like)?"
    r"| should(?: not)? be (?:considered|(?:classified|flagged|treated|marked|labell?ed) as)):?"
)
_I_THINK = r"(?:i(?: do not| would|'d)? (?:think|believe|say|conclude)(?: that)? )?"
_I_CALL = (
    r"i(?: would| will|'d| do not| would not)? (?:classify|flag|consider|judge|rate|mark|label|call|find)"
)
_SIGNS = rf"(?:clear |obvious |strong )?(?:signs?|evidence|indications?|indicators?) of {_BAD}(?: activity)?"
_HERE = rf"(?: here| (?:in|about|with) (?:this|the) {_THING})?"
_TAIL = (
    r"(?P<tail>[.!;]*|(?:[,:]| -| \(| (?:because|since|due to|given|based on|in any way)\b| as (?=the|it)"
    r"| and (?=should|not)| for (?:several|these|the following) reasons| (?=the sender|the payment)).*)"
)

_DECLARATION = re.compile(rf"(?P<label>{_LEAD_IN}{_LABELLED})?(?P<claim>{_VERDICT}){_TAIL}")
_FLAG = re.compile(
    rf"(?:is ?)?(?:it |(?:this|the) {_THING} |this )?(?P<claim>{_BAD}|{_GOOD})(?: {_THING})? ?[:=?] ?"
    r"(?P<word>yes|no|true|false|0|1)[.!,]?"
)
_YES_OR_NO = re.compile(
    rf"(?P<label>{_LABELLED})?(?P<word>yes|no|true|false|0|1)"
    r"(?P<tail>[.!]*|(?:,| -) (?:(?P<reason>because|since)|the|this|it|there)\b.*)"
)
_STATEMENTS = [
    re.compile(f"(?:{_INFERENCE})?{_LEAD_IN}(?P<claim>{claim}){_TAIL}")
    for claim in (
        rf"{_I_THINK}{_SUBJECT}(?: {_DEGREE})?{_IS}(?: {_DEGREE})? {_VERDICT}(?: to me)?",
        rf"{_I_CALL} {_SUBJECT}(?: as| to be)? {_VERDICT}",
        rf"(?:there is |there's |i see |i found )?nothing (?:is |looks |seems )?{_BAD}{_HERE}",
        rf"(?:there (?:is|are) |i see |i found |{_SUBJECT} shows )?no (?:{_SIGNS}|{_BAD}(?: activity)?)"
        rf"(?: (?:was |is )?(?:detected|found))?{_HERE}",
        rf"{_SUBJECT} (?:shows|does not show(?: any)?) {_SIGNS}",
    )
]

_HEADING = re.compile(r"\b(?:answer|verdict|classification|conclusion|decision|final|overall)\b")
_OWN_FIELD = re.compile(rf"\b(?:{_LABEL}|{_COMMENT}|{_BAD}|{_GOOD}|is|risk|confidence)\b")
_MENTION = re.compile(rf"\b(?:(?P<good>{_GOOD})|{_BAD}|{_ALARM})\b")
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no|nothing|never|neither|nor|none|without|unlikely|cannot|lacks?|absence)\b"
)
# A negation reaches to the end of its clause, through a list such as "no layering, cycles or fraud".
_CLAUSE_END = re.compile(r"[:;]| - |\b(?:but|because|so)\b|(?:,| and) (?=(?:it|this|the|there|which|i|is)\b)")
_CHOICE = re.compile(rf"\b(?:{_BAD}|{_GOOD}),? ?(?:or|/|\|) ?(?:{_BAD}|{_GOOD}|not)\b")
_CONTRAST = re.compile(
    r"\b(?:but|however|although|though|yet|unless|except|nevertheless|on the other hand)\b"
)
_CONDITION = re.compile(r"\b(?:if|whether|otherwise|assuming|provided that|depending)\b|\?|^\W*or\b")
_RETRACTION = re.compile(
    r"^\W*(?:(?:but|no|hmm|oh),? )?(?:wait|actually|correction|revised|edit|sorry)\b"
    r"|\b(?:on second thought|on reflection|i meant?|kidding|scratch that|chang\w+ my|on closer)\b"
)
# A reason is announced as one, or is a phrase of some length. "Normal, at first sight" gives none.
_REASON = re.compile(
    r"\W*+(?:$|(?:because|since|due to|given|based on|in any way|as|and|for)\b|.*confiden"
    r"|(?!(?:at|by|until|only|rather|score|probability|unlikely|maybe|i do)\b)(?:[^a-z]*[a-z]+\b){2})"
)
# A clause that ends in a negation, and names nothing, denies: "Normal, it is not", "Fraud: very unlikely".
_DENIAL = re.compile(r"\b(?:no|not|none|never|false|unlikely|hardly)(?: really| at all| so)?(?:[.!;,)]|$)")
# What follows a word that only heads a finding: "Suspicious: nothing of note".
_NO_FINDING = re.compile(r"\W*(?:no|none|not|nothing|never|n/a|low|absent)\b")
_SUMMING_UP = re.compile(r"(?:overall(?: \w+)?(?::|$)|on balance)")
# A verdict on the whole case, inside a sentence of any form.
_ASIDE = re.compile(rf"\b(?:(?:{_SUBJECT}|which){_IS}|makes it) {_VERDICT}\b(?= ?(?:[.,;!]|between|$))")
_TOPIC = re.compile(rf"(?!not ).*(?:fraud|laundering|{_THING})")
_REFUSAL = re.compile(
    r"\b(?:i|we)(?: am|'m)? (?:cannot|will not|unable to|not able to|must decline|not sure)(?! see| find)"
    r"|\b(?:cannot|impossible to|not possible to|unable to|hard to|difficult to) "
    r"(?:be )?(?:determine|tell|say|decide|conclude|assess|rule)"
    r"|\b(?:not enough|insufficient|not have enough|need more) (?:information|context|data)"
)
_DANGLING = re.compile(r"(?:[,:(]|\b(?:but|unless|and|or|the|because|although|however|if|of|to|that))$")
_CONTRACTIONS = re.compile(r"\b(?:can't|can not|won't)|n't\b")
_SPELT_OUT = {"can't": "cannot", "can not": "cannot", "won't": "will not", "n't": " not"}
_YES = ("yes", "true", "1")


@dataclass(frozen=True)
class Reading:
    """What a reply says: a verdict, or else the cause of there being none.

    Attributes:
        verdict: "suspicious", "normal" or None.
        cause: None, or "both verdicts", "no verdict", "refused", "cut off" or "empty".

    Example:
        >>> amlfast.read_reply("It may be suspicious.")
        Reading(verdict=None, cause='no verdict')
    """

    verdict: Verdict | None = None
    cause: str | None = None


@dataclass(frozen=True)
class _Claim:
    suspicious: bool
    declared: bool
    tail: str = ""
    place: int = 0


def read_reply(text: str, prompt: str | None = None) -> Reading:
    """Read the verdict in a judge's reply.

    Args:
        text: What the judge wrote.
        prompt: What it was asked, which settles what a bare yes or no means. Without it, yes is
            suspicious.

    Example:
        >>> amlfast.read_reply("This payment does not look suspicious.").verdict
        'normal'
    """
    spoken = without_thoughts(text)
    if spoken is not None:
        spoken = unfold_json(spoken)
    if spoken is None:
        return Reading(cause=CUT_OFF)
    parts = _sentences(spoken)
    if not parts:
        return Reading(cause=NEITHER if spoken.strip() or "{" in text else EMPTY)
    if _DANGLING.search(parts[-1][-20:]):
        return Reading(cause=CUT_OFF)
    claims = [claim for place in range(len(parts)) if (claim := _claim(parts, place, prompt))]
    if len({claim.suspicious for claim in claims}) > 1:
        return Reading(cause=BOTH)
    if cause := _doubt(parts, claims):
        return Reading(cause=cause)
    return Reading("suspicious" if claims[0].suspicious else "normal")


def _sentences(text: str) -> list[str]:
    parts = sentences(text, _OWN_FIELD)
    return [_CONTRACTIONS.sub(lambda short: _SPELT_OUT[short[0]], part) for part in parts]


def _leanings(text: str) -> set[bool]:
    """True for each mention that leans to suspicious, and False for each that leans to normal."""
    found = set()
    for clause in _CLAUSE_END.split(_CHOICE.sub("", text)):
        negation = _NEGATION.search(clause)
        for mention in _MENTION.finditer(clause):
            negated = negation is not None and negation.start() < mention.start()
            found.add(bool(mention["good"]) == negated)
    return found


@functools.lru_cache(maxsize=8)
def _meaning_of_yes(prompt: str) -> bool | None:
    """Whether yes means suspicious, or None if the prompt does not ask a plain yes-or-no question."""
    text = prompt.lower()
    asked = re.findall(
        r"\b(?:yes|true|1)\W{0,3} (?:if|for|means) ((?:(?!\b(?:no|false|0)\b)[^.,;\n]){1,200})", text
    )
    if not asked and not re.search(r"\b(?:scale|rate|how|[01] to \d+)\b", text):
        asked = [part for part in _sentences(text) if part.endswith("?") or "whether" in part]
    question = " ".join(asked).replace(" or not", "")
    meanings = {not mention["good"] for mention in _MENTION.finditer(question)}
    if (
        len(meanings) != 1
        or _NEGATION.search(question)
        or re.search(r"\b(?:free|clear|rule|exclude|dismiss|safe)", question)
    ):
        return None
    return meanings.pop()


def _claim(parts: list[str], place: int, prompt: str | None) -> _Claim | None:
    """The verdict that one sentence gives, if it has a known form."""
    part = parts[place]
    previous = parts[place - 1] if place else ""
    if flag := _FLAG.fullmatch(part) or _FLAG.fullmatch(f"{previous} {part}"):
        return _Claim(_is_suspicious(flag["claim"]) == (flag["word"] in _YES), True, place=place)
    if match := _DECLARATION.fullmatch(part):
        suspicious = _is_suspicious(match["claim"])
        if suspicious is None or _is_heading(match, suspicious, parts[place + 1 : place + 2]):
            return None
        # Amid other lines, a bare word may be a heading, or the finding on one detail.
        is_named = _HEADING.search(match["label"] or previous)
        is_aside = 0 < place < len(parts) - 1 and not is_named
        return _Claim(suspicious, not is_aside, match["tail"], place)
    for form in _STATEMENTS:
        if match := form.fullmatch(part):
            # After other sentences, "this" and "it" may stand for any detail, unless they sum up.
            is_borne_out = bool(_leanings(previous)) or not part.startswith(("this", "that", "it"))
            sums_up = place == len(parts) - 1 and is_borne_out
            if match.groupdict().get("pronoun") and place and not sums_up:
                return None
            suspicious = _is_suspicious(match["claim"])
            return None if suspicious is None else _Claim(suspicious, False, match["tail"], place)
    match = _YES_OR_NO.fullmatch(part)
    if match is None or (place and not match["label"]):
        return None
    if prompt is None and match["tail"].strip(".!") and not match["reason"]:
        return None  # "Yes, it is fine" answers some other question.
    yes = True if prompt is None else _meaning_of_yes(prompt)
    return None if yes is None else _Claim(yes == (match["word"] in _YES), False, match["tail"], place)


def _is_suspicious(claim: str) -> bool | None:
    """None for a double negative, which seldom means the plain opposite."""
    negations = len(_NEGATION.findall(claim)) + len(re.findall(r"\b(?:unsusp|non)", claim))
    if negations > 1:
        return None
    return bool(re.search(rf"\b{_GOOD}\b", claim)) == bool(_NEGATION.search(claim))


def _is_heading(declaration: re.Match[str], suspicious: bool, following: list[str]) -> bool:
    """Whether the word only heads something else, as in "Fraud: there is none" or "Normal: 20%"."""
    tail = declaration["tail"]
    if suspicious and _NO_FINDING.match(tail):
        return True
    if declaration["label"] or tail.startswith((".", "!", ";")) or not (tail or following):
        return False
    if _TOPIC.fullmatch(declaration["claim"]):
        return True
    return not tail and following[0].startswith(("none", "n/a"))


def _doubt(parts: list[str], claims: list[_Claim]) -> str | None:
    """Why claims that agree give no verdict all the same, if there is a reason."""
    refuses = any(map(_REFUSAL.search, parts))
    firm = [claim for claim in claims if not _is_qualified(claim, parts[claim.place + 1 :])]
    if not firm:
        if refuses:
            return REFUSED
        return BOTH if len(set().union(*map(_leanings, parts))) > 1 else NEITHER
    other = not firm[0].suspicious
    declared = [claim for claim in firm if claim.declared]
    last = (declared or firm)[-1]
    later = parts[last.place + 1 :]
    if any(map(_RETRACTION.search, [last.tail, *later])):
        return BOTH
    if _sums_up_otherwise(later, firm[0].suspicious):
        return NEITHER
    if declared:
        _, *turns = _CONTRAST.split("; ".join(later), maxsplit=1)
        turns += [part for part in later if _ASIDE.search(part) and len(_leanings(part)) == 1]
        if any(other in _leanings(turn) for turn in turns):
            return BOTH
        return REFUSED if any(map(_REFUSAL.search, later)) else None
    if refuses:
        return REFUSED
    claimed = {claim.place for claim in firm}
    if any(other in _leanings(part) for place, part in enumerate(parts) if place not in claimed):
        return BOTH
    return NEITHER if any(map(_CONTRAST.search, later)) else None


def _sums_up_otherwise(later: list[str], suspicious: bool) -> bool:
    """Whether a conclusion follows that does not bear the verdict out, which was then on one detail."""
    starts = [place for place, part in enumerate(later) if _SUMMING_UP.match(part)]
    return bool(starts) and _leanings("; ".join(later[starts[-1] :])) != {suspicious}


def _is_qualified(claim: _Claim, later: list[str]) -> bool:
    """Whether the rest of its own sentence hedges the claim, or the next one denies it."""
    tail = claim.tail
    if not _REASON.match(tail):
        return True
    if any(_DENIAL.search(text) and not _MENTION.search(text) for text in (tail, *later[:1])):
        return True
    # The reason for a declaration may weigh one thing against another.
    contrast = _CONTRAST.match(tail.lstrip(" ,:-(")) if claim.declared else _CONTRAST.search(tail)
    if contrast or _CONDITION.search(tail) or _REFUSAL.search(tail):
        return True
    return (not claim.suspicious) in _leanings(tail)
