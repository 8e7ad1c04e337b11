from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "flywheel_bringup"
CONFIG = ["config/*.yaml", "config/*/*.yaml"]

setup(
    name=PACKAGE,
    version="0.4.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
        *((f"share/{path.parent}", [str(path)]) for pattern in CONFIG for path in Path(PACKAGE).glob(pattern)),
    ],
    package_data={PACKAGE: CONFIG},
    entry_points={"console_scripts": [f"planner = {PACKAGE}.ros_launch.planner:main"]},
)
