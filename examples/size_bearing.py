"""Find the smallest radial bearing that keeps the rotor centred on a route, with some of its force to spare.

Run it with `python examples/size_bearing.py`. It writes the chosen rig, and the report of its drive.
"""

from pathlib import Path

import flywheel

ROUTE = Path(__file__).with_name("route.yaml")
KEY = "radial.force_per_current_n_per_a"  # times the amplifier's largest current, it is the bearing's capacity
USABLE = 0.8  # of that current; the rest is for errors in the model, and for a worse road


def drive_route(rig: flywheel.Rig) -> dict[str, float | bool]:
    # The shipped scheduler is trained for one rig, so every candidate runs on its own fallback gains instead.
    summary = flywheel.simulate(rig, ROUTE, scheduled=False).summary
    return {
        "peak_offset_um": summary["peak_offset_um"],
        "peak_current_a": summary["peak_current_a"],
        "mean_loss_w": summary["mean_loss_w"],
        "permitted_speed_rpm": round(flywheel.permitted_speed_rpm(rig)),
        "suffices": summary["passes"] and summary["peak_current_a"] <= USABLE * rig.amplifier.max_current_a,
    }


reference = flywheel.load_rig("reference")
table = flywheel.sweep(reference, KEY, [15, 30, 45, 60, 120], drive_route)

print("Simulated:", table[table.refused == ""].drop(columns="refused").to_string(), sep="\n")
for value, why in table.refused[table.refused != ""].items():
    print(f"{value} N/A is refused: {why}")

smallest = table.index[table.suffices.eq(True)].min()
print(f"The smallest that suffices has {smallest} N/A, or {smallest * reference.amplifier.max_current_a:.0f} N.")

sized = flywheel.change_rig(reference, {"name": "sized", KEY: smallest})
flywheel.save_rig(sized, "sized.yaml")
flywheel.simulate(sized, ROUTE, scheduled=False).write_report("sized.html")
