import zlib

import pytest

from stt_families.whisper.loops import end_of_first_turn, is_loop

END = 100
PASSAGES = {
    "Tamil": "நேற்று காலையில் நாங்கள் எல்லோரும் கடற்கரைக்குச் சென்றோம். அங்கே குழந்தைகள் மணலில் வீடுகள் கட்டி விளையாடினார்கள். "
    "மீனவர்கள் படகுகளில் திரும்பி வந்து கொண்டிருந்தார்கள். மாலையில் மழை பெய்யத் தொடங்கியதால் அனைவரும் வீட்டுக்குத் "
    "திரும்பினோம். அம்மா எங்களுக்குச் சூடான தேநீர் கொடுத்தார்கள்.",
    "Thai": "เมื่อวานตอนเช้าพวกเราทุกคนไปเที่ยวทะเลด้วยกัน เด็กหลายคนก่อปราสาททรายอยู่ริมหาด "
    "ชาวประมงกำลังนำเรือกลับเข้าฝั่งพร้อมกับปลาจำนวนมาก พอถึงตอนเย็นฝนก็เริ่มตกหนัก พวกเราจึงรีบเดินทางกลับบ้าน "
    "แม่เตรียมอาหารเย็นและน้ำชาร้อนไว้ให้ทุกคนแล้ว หลังจากนั้นเราก็นั่งคุยกันจนดึกและเข้านอนด้วยความสุข",
}


@pytest.mark.parametrize("text", PASSAGES.values(), ids=PASSAGES)
def test_a_script_of_three_bytes_a_letter_is_a_loop_only_if_it_repeats(text):
    assert len(text.encode()) / len(zlib.compress(text.encode())) > 2.4  # where the usual test goes wrong
    assert not is_loop(text, 25)
    assert is_loop(text[:30] * 9, 25)


def test_a_sentence_said_three_times_is_no_loop_unless_there_was_no_time_for_it():
    text = "Where did you leave the ladder? " * 3
    assert (is_loop(text, 6), is_loop(text, 2)) == (False, True)


def test_one_turn_of_a_cycle_is_kept_and_timestamps_do_not_hide_it():
    cycle = [token for turn in range(9) for token in (5, 6, 7, END + 1 + turn)]
    assert end_of_first_turn([1, 2, *cycle], END) == 5
    assert end_of_first_turn([1, 2, *cycle[:12]], END) is None
