from setuptools import find_packages, setup

PACKAGE = "flywheel_control"
NODES = [
    "imu_ingest",
    "mode_classifier",
    "gain_scheduler",
    "bearing_controller",
    "bench_driver",
    "imu_driver",
    "recorder",
]

setup(
    name=PACKAGE,
    version="0.4.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    package_data={PACKAGE: ["models/*.onnx", "runtime/loopback.xml", "firmware/c/*"]},
    entry_points={"console_scripts": [f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES]},
)
