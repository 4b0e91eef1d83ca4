"""Checks what Home Assistant makes of the daemon. `make check-home-assistant` runs it."""

import asyncio
import io
import json
import logging
import signal
import sys
import tempfile
from pathlib import Path

from home import Complaints, Home, until
from homeassistant.components import image, mqtt
from homeassistant.const import __version__
from peers import Daemon, start_mosquitto
from PIL import Image

# What the model calls a pizza.
ODD = """it's "süß" {{ 1+1 }} {% x %} \\n 門 🍕"""
GATE = {"name": "gate", "title": "Front gate", "active": "space shuttle", "device_class": "garage_door"}
OVEN = {"name": "oven", "active": ODD}

LABEL, OPEN, SNAPSHOT, HOT = "label-main-gate", "active-main-gate", "snapshot-main-gate", "active-main-oven"
WATCHING, LOOK, PROBLEM = "watching-main", "look-main", "problem"
SHUTTLE = {LABEL: "space shuttle", OPEN: "on", HOT: "off", WATCHING: "on", PROBLEM: "off"}
NO_CAMERA = dict.fromkeys([LABEL, OPEN, HOT, LOOK], "unavailable")


async def expect_zones(home: Home, *zones: dict):
    """These zones' entities are there, and no others, in the registry and among the states."""
    keys = {WATCHING, LOOK, PROBLEM}
    for zone in zones:
        keys |= {f"{kind}-main-{zone['name']}" for kind in ("label", "snapshot", "active") if kind != "active" or kind in zone}
    await until(lambda: set(home.entities()), keys)
    await until(lambda: set(home.hass.states.async_entity_ids()) ^ set(home.entities().values()), set())


async def entities_appear(home: Home, daemon: Daemon):
    daemon.write_model("pizza", ODD)
    daemon.write_zones(GATE, OVEN)
    daemon.show("shuttle")
    daemon.start()
    await expect_zones(home, GATE, OVEN)
    await home.expect(SHUTTLE)
    assert home.state(OPEN).attributes["device_class"] == "garage_door"
    assert home.state(LABEL).name == "edged check Front gate"


async def an_odd_label_stays_text(home: Home, daemon: Daemon):
    daemon.show("pizza")
    await home.expect({LABEL: ODD, OPEN: "off", HOT: "on"})


async def unknown_is_not_off(home: Home, daemon: Daemon):
    daemon.show("nothing")
    await home.expect(dict.fromkeys([LABEL, OPEN, HOT], "unknown"))


async def the_snapshot_shows_the_change(home: Home, daemon: Daemon):
    async def is_grey():
        picture = await image.async_get_image(home.hass, home.entities()[SNAPSHOT])
        assert picture.content_type == "image/jpeg"
        return all(high - low < 10 for low, high in Image.open(io.BytesIO(picture.content)).getextrema())

    for photo in ("shuttle", "nothing", "shuttle"):
        await asyncio.sleep(0.5)  # The last change's snapshot follows its label.
        before = home.state(SNAPSHOT).state
        daemon.show(photo)
        await until(lambda: home.state(SNAPSHOT).state != before, True)
        assert await is_grey() == (photo == "nothing")
    await home.expect(SHUTTLE)
    # From here on the scene stays, so the gate must never read "off".
    home.history.clear()


async def the_button_gets_an_answer(home: Home, daemon: Daemon):
    answers = []

    async def note(message):
        answers.append(json.loads(message.payload).get("label"))

    unsubscribe = await mqtt.async_subscribe(home.hass, "edged/check/main/gate/answer", note)
    await asyncio.sleep(2)  # Home Assistant gathers subscriptions before it sends them.
    await home.call("press", LOOK)
    await until(lambda: answers, ["space shuttle"])
    unsubscribe()


async def the_switch_pauses(home: Home, daemon: Daemon):
    await home.call("turn_off", WATCHING)
    await home.expect(NO_CAMERA | {WATCHING: "off"})
    await home.call("turn_on", WATCHING)
    await home.expect(SHUTTLE)


async def the_camera_goes_and_returns(home: Home, daemon: Daemon):
    daemon.photo.unlink()
    await home.expect(NO_CAMERA | {WATCHING: "on", PROBLEM: "on"})
    daemon.show("shuttle")
    await home.expect(SHUTTLE)


async def the_daemon_goes_and_returns(home: Home, daemon: Daemon):
    for how in (signal.SIGTERM, signal.SIGKILL):
        daemon.stop(how)
        await home.expect(dict.fromkeys(home.entities(), "unavailable"))
        daemon.start()
        await home.expect(SHUTTLE)


async def states_return_after_home_assistant_restarts(home: Home, daemon: Daemon):
    before = home.entities()
    await home.stop()
    await home.start()
    await home.expect(SHUTTLE)
    assert home.entities() == before


async def no_outage_read_as_off(home: Home, daemon: Daemon):
    states = home.history[home.entities()[OPEN]]
    assert "unavailable" in states and "off" not in states, states


async def a_reload_renames_and_removes(home: Home, daemon: Daemon):
    stove = OVEN | {"name": "stove"}
    for zones in ([GATE, stove], [GATE, {"name": "stove"}], [GATE], [GATE, OVEN]):
        daemon.write_zones(*zones)
        daemon.reload()
        await expect_zones(home, *zones)
    await home.expect(SHUTTLE)


async def an_edit_while_stopped_renames_and_removes(home: Home, daemon: Daemon):
    door = GATE | {"name": "door"}
    daemon.stop()
    daemon.write_zones(door)
    daemon.start()
    await expect_zones(home, door)
    await home.expect({"label-main-door": "space shuttle", "active-main-door": "on"})


async def an_edit_while_home_assistant_is_away_leaves_no_stale_state(home: Home, daemon: Daemon):
    """Home Assistant removes only what it has discovered since its start, so the old entities stay, for the user to delete."""
    await home.stop()
    daemon.write_zones(GATE, OVEN)
    daemon.reload()
    await asyncio.sleep(2)
    await home.start()
    await home.expect(SHUTTLE | {"label-main-door": "unavailable", "active-main-door": "unavailable"})


# Each step begins where the one before has ended.
STEPS = [
    entities_appear,
    an_odd_label_stays_text,
    unknown_is_not_off,
    the_snapshot_shows_the_change,
    the_button_gets_an_answer,
    the_switch_pauses,
    the_camera_goes_and_returns,
    the_daemon_goes_and_returns,
    states_return_after_home_assistant_restarts,
    no_outage_read_as_off,
    a_reload_renames_and_removes,
    an_edit_while_stopped_renames_and_removes,
    an_edit_while_home_assistant_is_away_leaves_no_stale_state,
]


async def check(folder: Path):
    complaints = Complaints()
    logging.getLogger().addHandler(complaints)
    mosquitto, port = start_mosquitto(folder)
    home, daemon = Home(folder / "home", port), Daemon(folder, port)
    daemon.log.touch()
    try:
        await home.start()
        for step in STEPS:
            await step(home, daemon)
            assert not complaints.lines, "Home Assistant's log has warnings"
            print("ok ", step.__name__.replace("_", " "), flush=True)
        print(f"All is well with Home Assistant {__version__}, and its log has no warning.")
    except Exception:
        print(daemon.log.read_text(), *complaints.lines, sep="\n", file=sys.stderr)
        raise
    finally:
        daemon.stop()
        await home.stop()
        mosquitto.terminate()
        mosquitto.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(check(Path(temporary)))
