"""Home Assistant's core and its MQTT integration, with nothing that looks beyond loopback."""

import asyncio
import logging
import time
from pathlib import Path
from unittest.mock import Mock

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import entity_registry
from homeassistant.setup import async_setup_component

PATIENCE = 60


class Complaints(logging.Handler):
    """Collects the warnings and errors of Home Assistant's log."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        self.lines.append(f"{record.name}: {self.format(record)}")


class Home:
    """One installation, which outlasts its restarts. Entities go by the keys of edged's components."""

    def __init__(self, folder: Path, port: int):
        self.folder, self.port, self.hass = folder, port, None
        # Each entity's states, in order.
        self.history = {}

    async def start(self):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "configuration.yaml").touch()
        self.hass = hass = core.HomeAssistant(str(self.folder))
        hass.config.skip_pip = True
        loader.async_setup(hass)
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        assert await bootstrap.async_load_base_functionality(hass)
        await async_process_ha_core_config(hass, {"country": "DE"})
        # MQTT depends on the web server, which would look for a route to the internet. Nothing here needs it.
        hass.http = Mock()
        hass.config.components.add("http")
        hass.bus.async_listen("state_changed", self._note)
        for integration in ("homeassistant", "mqtt"):
            assert await async_setup_component(hass, integration, {}), integration
        if not hass.config_entries.async_entries("mqtt"):
            await self._add_broker()
        await hass.async_start()

    async def _add_broker(self):
        """Fills in the form that a user would."""
        flows = self.hass.config_entries.flow
        form = await flows.async_init("mqtt", context={"source": "user"})
        other = {"set_ca_cert": "off", "set_client_cert": False, "transport": "tcp"}
        result = await flows.async_configure(form["flow_id"], {"broker": "127.0.0.1", "port": self.port, "other_settings": other})
        assert result["type"] == "create_entry", result

    async def stop(self):
        if self.hass:
            await self.hass.async_stop(force=True)
            self.hass = None

    @core.callback
    def _note(self, event):
        if state := event.data["new_state"]:
            self.history.setdefault(state.entity_id, []).append(state.state)

    def entities(self) -> dict[str, str]:
        entries = entity_registry.async_get(self.hass).entities.values()
        return {entry.unique_id.removeprefix("edged/check/"): entry.entity_id for entry in entries}

    def state(self, key: str) -> core.State | None:
        return self.hass.states.get(self.entities().get(key, "none.none"))

    async def call(self, service: str, key: str):
        entity = self.entities()[key]
        await self.hass.services.async_call(entity.split(".")[0], service, {"entity_id": entity}, blocking=True)

    async def expect(self, wanted: dict[str, str]):
        await until(lambda: {key: (state := self.state(key)) and state.state for key in wanted}, wanted)


async def until(observe, wanted):
    end = time.monotonic() + PATIENCE
    while (seen := observe()) != wanted:
        assert time.monotonic() < end, f"wanted {wanted}, but have {seen}"
        await asyncio.sleep(0.05)
