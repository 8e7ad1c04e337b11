from setuptools import find_packages, setup

PACKAGE = "flywheel_tools"

setup(
    name=PACKAGE,
    version="0.4.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml", "plugin.xml", "flywheel.perspective"]),
    ],
    package_data={PACKAGE: ["policy/models/*.onnx"], "flywheel": ["py.typed"]},
    entry_points={"console_scripts": [f"flywheel = {PACKAGE}.cli:main"]},
)
