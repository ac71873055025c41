"""Tells the language of a text from its commonest words and its script, for models that do not report it.

It knows Parakeet's 25 languages. A statistical identifier would know more, but py3langid, the lightest, adds 0.7 s and
80 MiB to every start.
"""

import regex

_COMMON_WORDS = {
    "bg": "и на да се в не от за е с че по са това ще като но аз си как или този беше които много го ми към има всички",
    "cs": "a se na je v že to s z do o k ale pro jako jsem jsou není nebo který byl tak co by už když při také jeho",
    "da": "og i at det er en til på som de med ikke der af for har den jeg et kan var fra men hvad efter eller være du",
    "de": "der die und das ist nicht ich sie zu den mit von ein eine auf für sich dem auch es in wir im des sind dass",
    "el": "και το να η της του ο την με που τα δεν για σε είναι από των τον οι θα στο στην ένα αλλά μια",
    "en": "the and of to a in that is you it for was with have this are not be i he she they we but what on from his "
    "no as do so at by my or if",
    "es": "de la que el en y a los se del las un por con no una su para es al lo como más pero está muy hay este sus",
    "et": "ja on ei et ta see oli kui ka ma aga mis oma siis või nii kes seda veel mida selle kas ole ning nad pole",
    "fi": "ja on ei se että oli hän mutta kun tai ovat myös niin kuin joka minä tämä ole sen jos vain mitä voi kanssa",
    "fr": "de la le et les des en un une du que est pour qui dans à pas vous je il ce sur au ne nous avec sont être ou",
    "hr": "i je u se na da za su od ne to s a koji ali što iz kao ili sam će bi nije biti ovo kako samo bio koja",
    "hu": "a az és hogy nem is egy van meg de ez csak vagy volt már még el mint ha azt kell nincs lehet én nagyon",
    "it": "di e il la che a in un per è non una del le i si con da della sono al ma gli questo più come lo nel anche",
    "lt": "ir kad yra į su ne tai iš o bet kaip buvo aš jis ar nuo apie tik dėl už jo savo kai gali nėra labai arba",
    "lv": "un ir ar no par ka uz es tas nav bet lai arī vai kas to kā bija viņš tā pēc var mēs ļoti tikai šo",
    "mt": "li u ta il l fil tal ma biex minn dan huwa kien jew fuq din għal ukoll hija hemm kif aktar meta mhux jien",
    "nl": "de het een en van ik te dat die in is niet je op zijn met voor er maar ook als aan om bij dit wordt heeft",
    "pl": "i w się na nie z do to że jest o a jak ale po co tak od dla przez są czy lub być tym jego może tylko już",
    "pt": "de a o que e do da em um para é com não uma os no se na por mais as dos como mas ao ele você está são foi",
    "ro": "și de în la a cu pe nu că este un o să din care se pentru mai ce sunt dar sau fost ca lui acest poate",
    "ru": "и в не на что я с он как это по но из у к вы за то от так для все она мы был если или его чтобы только",
    "sk": "a sa na je v že to s z do o k ale pre ako som sú nie alebo ktorý bol tak čo by už keď pri aj jeho",
    "sl": "in je v se na da za so z ne pa ki s to bi tudi po ali sem kot bo od ni kaj lahko samo iz še kako",
    "sv": "och att det i en som är på av för med inte till den har de jag ett om var från men kan vad eller du",
    "uk": "і в не на що я з у він як це та до за але ви від так для є вона ми був якщо або його щоб тільки й",
}
COMMON_WORDS = {language: frozenset(words.split()) for language, words in _COMMON_WORDS.items()}

_SCRIPTS = {"bg": "Cyrillic", "ru": "Cyrillic", "uk": "Cyrillic", "el": "Greek"}
_LEAST_EVIDENCE = 3  # common words of another language


def script_of_language(language: str) -> str | None:
    """Unicode's name for it, or None for a language that is not known here."""
    return _SCRIPTS.get(language, "Latin") if language in COMMON_WORDS else None


def written_language(text: str) -> str | None:
    """The language that the text is clearly in, if there is one."""
    words = _words(text)
    counts = {language: len(words & common) for language, common in COMMON_WORDS.items()}
    best, second = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    return best if counts[best] >= _LEAST_EVIDENCE and counts[best] > counts[second] else None


def has_words_of(text: str, language: str) -> bool:
    return not _words(text).isdisjoint(COMMON_WORDS.get(language, ()))


def is_other_than(text: str, language: str) -> bool:
    """Whether the text is plainly not in that language: it has none of its letters, or more of another's words."""
    script = script_of_language(language)
    if script is None:
        return False
    if regex.search(r"\p{L}", text) and not regex.search(rf"\p{{{script}}}", text):
        return True
    words = _words(text)
    own = COMMON_WORDS[language]
    most_foreign = max(len((words - own) & common) for common in COMMON_WORDS.values())
    return most_foreign >= _LEAST_EVIDENCE and most_foreign > len(words & own)


def _words(text: str) -> set[str]:
    return set(regex.findall(r"\p{L}+(?:'\p{L}+)?", text.casefold()))
