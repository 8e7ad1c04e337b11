from setuptools import find_packages, setup

PACKAGE = "flywheel_sim"
NODES = ["vehicle_sim", "rotor_sim"]

setup(
    name=PACKAGE,
    version="0.4.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    entry_points={"console_scripts": [f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES]},
)
