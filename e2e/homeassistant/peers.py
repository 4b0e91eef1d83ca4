"""The other side of the check: Mosquitto, the daemon and its camera, which is a photo."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def start_mosquitto(folder: Path) -> tuple[subprocess.Popen, int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = folder / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n")
    process = subprocess.Popen(["mosquitto", "-c", settings])
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, port
        time.sleep(0.05)
    raise RuntimeError("Mosquitto did not start")


class Daemon:
    """edged, as the device "check", with ResNet-18 on the camera "main"."""

    def __init__(self, folder: Path, port: int):
        self.folder, self.photo, self.process = folder, folder / "view.jpg", None
        self.log = folder / "edged.log"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("EDGED_")} | {
            "EDGED_DEVICE": "check",
            "EDGED_BROKER": f"127.0.0.1:{port}",
            "EDGED_SOURCE": str(self.photo),
            "EDGED_MODEL": str(folder / "model.tflite"),
            "EDGED_STATE_DIR": str(folder),
            "EDGED_HTTP_LISTEN": "off",
            "EDGED_ACCELERATOR": "cpu",
            "EDGED_SNAPSHOTS": "true",
            "EDGED_HOLD": "0s",
            "EDGED_HOLD_UNKNOWN": "0s",
        }

    def write_model(self, old: str, new: str):
        """Copies ResNet-18 with one label changed. Its card is JSON, which must keep its length."""
        model = (CHECKOUT / "models/resnet18.tflite").read_bytes()
        start = model.index(b'"labels":[') + len(b'"labels":')
        end = model.index(b'"]', start) + 2
        labels = json.loads(model[start:end])
        # Short names for the last classes make the room.
        labels = [new if label == old else label for label in labels[:-20]] + [str(i) for i in range(20)]
        card = json.dumps(labels, ensure_ascii=False, separators=(",", ":")).encode()
        assert len(card) <= end - start
        (self.folder / "model.tflite").write_bytes(model[:start] + card.ljust(end - start) + model[end:])

    def write_zones(self, *zones: dict):
        whole = [{"box": [0, 0, 1, 1]} | zone for zone in zones]
        (self.folder / "zones.yaml").write_text(json.dumps({"zones": whole}, ensure_ascii=False), encoding="utf-8")

    def show(self, name: str):
        """Puts a photo before the camera. "nothing" is plain grey."""
        new = self.folder / "new.jpg"
        if name == "nothing":
            subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "color=gray", "-frames:v", "1", new], check=True)
        else:
            shutil.copyfile(CHECKOUT.parent / f"shared/data/photos/{name}.jpg", new)
        new.replace(self.photo)

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([CHECKOUT / "bin/edged", "run", "--env-file", os.devnull], env=self.env, stderr=log)

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
