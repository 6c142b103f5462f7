"""What setup.cfg cannot say: the package list, and the start-up hook in editable installs."""

from setuptools import Distribution, find_namespace_packages, setup


class HookDistribution(Distribution):
    def has_data(self) -> bool:
        # An editable install copies data files only if the distribution has this method.
        return bool(self.has_data_files())


setup(
    distclass=HookDistribution,
    packages=[
        *find_namespace_packages(include=["lm_eval_longcode*", "dataset_builder*"], exclude=["*.__pycache__"]),
        "lm_eval_longcode.task_yamls",
    ],
    package_dir={"lm_eval_longcode.task_yamls": "task_yamls"},
)
