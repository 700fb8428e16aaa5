"""What to call this machine's processor."""

import platform
import re
from collections import Counter
from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo")
ARM_LIMITED = "0x41"
# On 64-bit ARM, Linux gives only a maker's and a part's number.
ARM_PARTS = {
    "0xb76": "ARM1176",
    "0xc07": "Cortex-A7",
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd08": "Cortex-A72",
    "0xd09": "Cortex-A73",
    "0xd0a": "Cortex-A75",
    "0xd0b": "Cortex-A76",
    "0xd0d": "Cortex-A77",
    "0xd41": "Cortex-A78",
}


def processor_name() -> str:
    """Such as "Raspberry Pi 4 Model B Rev 1.4, 4 x Cortex-A72"."""
    try:
        text = CPU_INFO.read_text(errors="replace")
    except OSError:
        return platform.machine()

    def field(name: str) -> list[str]:
        return re.findall(rf"^{name}[ \t]*: *(\S.*?)\s*$", text, re.MULTILINE)

    cores = Counter(
        ARM_PARTS[part] if maker == ARM_LIMITED and part in ARM_PARTS else f"part {part} of maker {maker}"
        for maker, part in zip(field("CPU implementer"), field("CPU part"), strict=False)
    )
    names = field("Model") + field("Hardware") + field("model name")
    return ", ".join(names[:1] + [f"{count} x {core}" for core, count in cores.items()]) or platform.machine()
