"""Which computers can reach our nodes."""

from pathlib import Path

DISCOVERY_RANGES = ("localhost", "subnet")


def discovery_environment(discovery: str) -> dict[str, str]:
    """Set outright: sourcing a system ROS exports SUBNET, without the user having asked for it."""
    if discovery != "localhost":  # without shared memory, for the reason given in loopback.xml
        return {"ROS_AUTOMATIC_DISCOVERY_RANGE": discovery.upper(), "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        # That range only keeps a node from calling out. It would still answer any computer that calls it by address.
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(Path(__file__).with_name("loopback.xml")),
        # Or a DEFAULT_FASTRTPS_PROFILES.xml in the working folder, which is read later, would replace that profile.
        "SKIP_DEFAULT_XML_FILE": "1",
    }
