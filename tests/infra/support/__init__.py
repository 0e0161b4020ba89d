"""What the infrastructure tests share: a scratch checkout, moto, and readers of both flavours."""

import subprocess
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
FIRST_RELEASE, *_, RELEASE = (REPOSITORY / "scripts/pins/releases.txt").read_text().split()[1::2]
"""The commits of the first release and of the last."""
ACCOUNT = "123456789012"
REGION = "us-east-1"
MODES = ["alarms", "dry-run", "direct"]
"""The modes of `cluster`."""
GROUPS = ["demo-hosts", "demo-spot", "demo-gpu"]
ATTACHED = {
    "consolidate": ("consolidate", GROUPS[:1]),
    **{f"{mode}-several": (mode, GROUPS) for mode in [*MODES, "consolidate"]},
}
"""The mode and the groups of what only `attach` can deploy. terraform/main.tf and recorded-calls have the same."""
SETUPS = [*MODES, *ATTACHED]

KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/data"
COMPANY_RULES = {
    "PermissionsBoundaryArn": f"arn:aws:iam::{ACCOUNT}:policy/boundary",
    "RolePath": "/team/",
    "KmsKeyArn": KEY,
    "VolumeKmsKeyArn": f"arn:aws:kms:{REGION}:{ACCOUNT}:key/disks",
    "OkTopicArn": f"arn:aws:sns:{REGION}:{ACCOUNT}:ok",
    "ImageId": "ami-0123456789abcdef0",
}
"""The settings of the setup `company`, which is `cluster` in direct mode."""


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Returns a command's output, or fails with all that it printed."""
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{command} exited with {done.returncode}\n{done.stdout}\n{done.stderr}")
    return done.stdout


def placeholder_zips(directory: Path) -> None:
    """Writes both zips as scripts/build lays them out. Each holds its function's name."""
    for function in ["drain-instance", "schedulable-containers"]:
        (directory / function).mkdir(parents=True)
        with zipfile.ZipFile(directory / function / "bootstrap.zip", "w") as archive:
            archive.writestr("bootstrap", function)
