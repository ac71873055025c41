"""Language codes as data sets and users write them, brought to the ones that Whisper uses."""

import re

# Each code, then its ISO 639-2 and 639-3 codes and its names, as in FLEURS, Common Voice, MLS and MMS.
_LANGUAGES = """
af afr afrikaans; am amh amharic; ar ara arb arabic; as asm assamese; az aze azj azerbaijani; ba bak bashkir;
be bel belarusian; bg bul bulgarian; bn ben bengali bangla; bo bod tib tibetan; br bre breton; bs bos bosnian;
ca cat catalan valencian; cs ces cze czech; cy cym wel welsh; da dan danish; de deu ger german; el ell gre greek;
en eng english; es spa spanish castilian; et est ekk estonian; eu eus baq basque; fa fas per pes persian farsi;
fi fin finnish; fo fao faroese; fr fra fre french; gl glg galician; gu guj gujarati; ha hau hausa; haw hawaiian;
he heb iw hebrew; hi hin hindi; hr hrv croatian; ht hat haitian; hu hun hungarian; hy hye arm armenian;
id ind indonesian; is isl ice icelandic; it ita italian; ja jpn japanese; jw jav jv javanese; ka kat geo georgian;
kk kaz kazakh; km khm khmer; kn kan kannada; ko kor korean; la lat latin;
lb ltz luxembourgish letzeburgesch; ln lin lingala;
lo lao; lt lit lithuanian; lv lav lvs latvian; mg mlg malagasy; mi mri mao maori; mk mkd mac macedonian;
ml mal malayalam; mn mon khk mongolian; mr mar marathi; ms msa may zlm zsm malay; mt mlt maltese;
my mya bur burmese myanmar; ne nep npi nepali; nl nld dut dutch flemish; nn nno nynorsk; no nor nob nb norwegian;
oc oci occitan; pa pan punjabi panjabi; pl pol polish; ps pus pashto pushto; pt por portuguese;
ro ron rum romanian moldavian moldovan; ru rus russian; sa san sanskrit; sd snd sindhi; si sin sinhala sinhalese;
sk slk slo slovak; sl slv slovenian slovene; sn sna shona; so som somali; sq sqi alb albanian; sr srp serbian;
su sun sundanese; sv swe swedish; sw swa swh swahili; ta tam tamil; te tel telugu; tg tgk tajik; th tha thai;
tk tuk turkmen; tl tgl fil tagalog filipino; tr tur turkish; tt tat tatar; uk ukr ukrainian; ur urd urdu;
uz uzb uzn uzbek; vi vie vietnamese; yi yid yiddish; yo yor yoruba; yue cantonese; zh zho chi cmn chinese mandarin
"""
_LONGEST_CODE = 3  # letters
_ROWS = [row.split() for row in _LANGUAGES.split(";")]
_CODES = {spelling: row[0] for row in _ROWS for spelling in row}
UNSPACED_LANGUAGES = frozenset({"bo", "ja", "km", "lo", "my", "th", "yue", "zh"})


def word_separator(language: str | None) -> str:
    return "" if language in UNSPACED_LANGUAGES else " "


def language_name(code: str) -> str:
    """In English and lower case, as OpenAI's API gives it. An unknown code stays as it is."""
    for row in _ROWS:
        if row[0] == code:
            names = [spelling for spelling in row if len(spelling) > _LONGEST_CODE]
            return names[0] if names else row[-1]  # "lao" is both a code and a name
    return code


def is_known(code: str) -> bool:
    return code in _CODES


def language_code(tag: str) -> str:
    """The base of a tag: "en-US", "en_us", "eng", "English (India)" and "<|en|>" all give "en"."""
    spelt = tag.strip().strip("<|>").lower()
    narrower = re.search(r"\b(nynorsk|cantonese|yue)\b", spelt)
    if narrower:  # as in "Norwegian Nynorsk" and "zh-yue"
        return _CODES[narrower[1]]
    base = re.split(r"[-_]", spelt)[0]
    first = re.split(r"[ (,]", base)[0]  # as in "Mandarin Chinese" and "Cantonese Chinese"
    return _CODES.get(first, base)
