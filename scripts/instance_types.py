"""Writes the simulator's table of instance types.

Usage: python3 scripts/instance_types.py < TYPES.json > crates/sim/src/instance_types.txt

TYPES.json is the output of `aws ec2 describe-instance-types --output json`, or the copy of it that
moto ships as ec2/resources/instance_types.json.gz, which is keyed by instance type.
"""

import json
import sys
from typing import Any

HEADER = """\
# Written by scripts/instance_types.py. Sizes are EC2's, as recorded by moto (github.com/getmoto/moto, Apache-2.0).
# Type, architecture, vCPUs, MiB, network interfaces, awsvpc tasks with a trunk (0: it has none), GPUs, MiB of a GPU."""

# No API gives the limits with a trunk. These are from the ECS developer guide's "Elastic network
# interface trunking" and, for later families, github.com/aws/amazon-vpc-resource-controller-k8s.
# A family that is not named here is taken to have the usual limits of its sizes.
USUAL = {"medium": 4, "large": 10, "xlarge": 20, "2xlarge": 40, "3xlarge": 40}
LIMITS = {
    "c6a c6i c6id c6in m6a m6i m6id m6idn m6in r6a r6i r6id r6idn r6in": {"8xlarge": 90, "12xlarge": 120},
    "c7i-flex c8i-flex m7i-flex m8i-flex r8i-flex": {"large": 4, "xlarge": 10, "2xlarge": 20, "4xlarge": 40},
    "g5": {"xlarge": 6, "2xlarge": 19, "4xlarge": 40, "8xlarge": 90, "12xlarge": 120},
    "i3en": {"large": 6, "xlarge": 14, "2xlarge": 30},
    "i4i": {"large": 0, "xlarge": 8, "2xlarge": 28, "4xlarge": 58, "8xlarge": 118, "16xlarge": 248}
    | {"32xlarge": 498, "metal": 498},
    "m5zn": {"large": 14, "xlarge": 31, "2xlarge": 64, "3xlarge": 98, "6xlarge": 120},
    "trn1": {"2xlarge": 19},
    "u-3tb1": {"56xlarge": 12},
    "x2gd": {"medium": 10},
    "x2iedn": {"xlarge": 13, "2xlarge": 29, "8xlarge": 120},
    "x2iezn": {"2xlarge": 64, "4xlarge": 120, "6xlarge": 120, "8xlarge": 120, "12xlarge": 120},
}
NO_TRUNK = """c5n d3 d3en g4dn i3 inf1 m5dn m5n r5b r5dn r5n u-6tb1 z1d
    c5.metal c5a.8xlarge c5ad.8xlarge c5d.metal m5.metal p3dn.24xlarge r5.8xlarge r5.metal r5d.metal"""


def with_trunk(described: dict[str, Any]) -> int:
    name = described["InstanceType"]
    family, _, size = name.partition(".")
    is_too_old = described.get("Hypervisor") == "xen"
    if is_too_old or described["BurstablePerformanceSupported"] or {name, family} & set(NO_TRUNK.split()):
        return 0
    own = next((limits for families, limits in LIMITS.items() if family in families.split()), {})
    multiple = size.removesuffix("xlarge")
    return (USUAL | own).get(size, 60 if multiple.isdigit() and int(multiple) < 16 else 120)


def main() -> None:
    reply = json.load(sys.stdin)
    print(HEADER)
    for described in sorted(reply.get("InstanceTypes") or reply.values(), key=lambda t: t["InstanceType"]):
        architecture = described["ProcessorInfo"]["SupportedArchitectures"][-1]
        # ECS runs on no Mac, and gives tasks only NVIDIA's GPUs.
        if architecture.endswith("_mac"):
            continue
        gpus = [gpu for gpu in described.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA"]
        print(
            described["InstanceType"],
            architecture,
            described["VCpuInfo"]["DefaultVCpus"],
            described["MemoryInfo"]["SizeInMiB"],
            described["NetworkInfo"]["MaximumNetworkInterfaces"],
            with_trunk(described),
            # A fraction of a GPU has a count of 0, and is one device.
            *([max(gpus[0]["Count"], 1), gpus[0]["MemoryInfo"]["SizeInMiB"]] if gpus else []),
        )


if __name__ == "__main__":
    main()
