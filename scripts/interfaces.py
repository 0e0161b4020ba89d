"""Writes how many awsvpc tasks each instance type holds, without a trunk interface and with one.

Usage: python3 scripts/interfaces.py [LIMITS.go] < TYPES.json > crates/core/src/fleet/placement/interfaces.txt

TYPES.json is the output of `aws ec2 describe-instance-types --output json`, or the copy of
it that moto ships, which is keyed by instance type.

No API gives the limits with a trunk. LIMITS.go is pkg/aws/vpc/limits.go of
github.com/aws/amazon-vpc-resource-controller-k8s, where AWS publishes each type's branch interfaces.
A type that it lacks, or every type without it, gets its limit from the tables below.
"""

import json
import re
import sys
from pathlib import Path

# The usual limits of each size, in ECS's guide. Some types hold more, which only wastes room.
USUAL = {"medium": 4, "large": 10, "xlarge": 20, "2xlarge": 40, "3xlarge": 40}
# The types whose limits differ, by ECS's guide or by LIMITS.go.
OWN = {
    "c7i-flex c8i-flex m7i-flex m8i-flex r8i-flex": {"large": 4, "xlarge": 10, "2xlarge": 20, "4xlarge": 40},
    "g5": {"xlarge": 6, "2xlarge": 19, "4xlarge": 40},
    "i3en": {"large": 6, "xlarge": 14, "2xlarge": 30},
    "i4i": {"xlarge": 8, "2xlarge": 28, "4xlarge": 58},
    "i7ie i8ge": {"2xlarge": 29, "3xlarge": 29},
    "m5zn": {"3xlarge": 98},
    "trn1": {"2xlarge": 19},
    "u-3tb1": {"56xlarge": 12},
    "x2iedn": {"xlarge": 13, "2xlarge": 29},
}


def published(source: str) -> dict[str, int]:
    """The host's own interface and the trunk are no task's."""
    entries = re.findall(r'"([^"]+)": \{\s+Interface:\s+(\d+),[^{}]*?BranchInterface:\s+(\d+),', source)
    if not entries:
        sys.exit("LIMITS.go lists no instance type")
    return {name: int(branches) + int(interfaces) - 2 for name, interfaces, branches in entries}


def from_tables(name: str) -> int:
    family, _, size = name.partition(".")
    own = next((limits for families, limits in OWN.items() if family in families.split()), {})
    multiple = size.removesuffix("xlarge")
    if multiple.isdigit():
        return (USUAL | own).get(size, 120 if int(multiple) >= 16 else 60)
    return (USUAL | own).get(size, 60 if size.startswith("metal") else 0)


def main() -> None:
    with_trunk = published(Path(sys.argv[1]).read_text()) if sys.argv[1:] else {}
    reply = json.load(sys.stdin)
    for described in sorted(reply.get("InstanceTypes") or reply.values(), key=lambda t: t["InstanceType"]):
        name = described["InstanceType"]
        # The host's own interface is no task's.
        plain = described["NetworkInfo"]["MaximumNetworkInterfaces"] - 1
        print(name, plain, max(plain, with_trunk.get(name, from_tables(name))))


if __name__ == "__main__":
    main()
