"""Writes how many awsvpc tasks each instance type holds, without a trunk interface and with one.

Usage: python3 scripts/interfaces.py < TYPES.json > crates/core/src/fleet/placement/interfaces.txt

TYPES.json is the output of `aws ec2 describe-instance-types --output json`, or the copy of
it that moto ships, which is keyed by instance type.
"""

import json
import sys

# No API gives the limits with a trunk. These are the lowest that ECS's guide lists for each size
# in the m and c families. Ballast corrects one that is wrong from what ECS does.
WITH_TRUNK = {"medium": 4, "large": 10, "xlarge": 20, "2xlarge": 40, "16xlarge": 120}
LARGER_WITH_TRUNK = 60


def with_trunk(size: str) -> int:
    multiple = size.removesuffix("xlarge")
    if multiple.isdigit() and int(multiple) > 16:
        return WITH_TRUNK["16xlarge"]
    return WITH_TRUNK.get(size, LARGER_WITH_TRUNK if multiple.isdigit() or size.startswith("metal") else 0)


def main() -> None:
    reply = json.load(sys.stdin)
    for described in sorted(reply.get("InstanceTypes") or reply.values(), key=lambda t: t["InstanceType"]):
        name = described["InstanceType"]
        # The host's own interface is no task's.
        plain = described["NetworkInfo"]["MaximumNetworkInterfaces"] - 1
        print(name, plain, max(plain, with_trunk(name.partition(".")[2])))


if __name__ == "__main__":
    main()
