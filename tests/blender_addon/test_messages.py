from io import BytesIO

from blender_addon.messages import receive, send


def sent(message):
    send(stream := BytesIO(), message)
    return stream.getvalue()


def test_a_script_that_prints_the_mark_sends_no_message():
    printed, others = [b"Blender 5.2\n", b"inbetween: starting\n"], []
    assert receive([*printed, sent({"result": 1})], others.append) == {"result": 1}
    assert others == printed


def test_a_message_that_is_cut_short_means_that_its_sender_has_gone():
    assert receive([sent({"result": [1, 2]})[:-4]]) is None
