"""Write reference.md from the docstrings and the commands' help."""

import functools
import inspect
import re
from pathlib import Path

import click

import distsom
from distsom._cli import cli
from distsom._cli.options import reads_data
from distsom._dataset.dataset import PUBLIC

ORDER = [
    "explore", "Exploration",
    "open_dataset", "Dataset", "connect", "Connection", "SOM", "KMeans", "RBFRegressor", "RBFClassifier", "RBFNetwork",
    "SOMClassifier", "SOMRegressor", "sweep", "Classification", "load_model", "write_report", "aggregate",
    "Statistic", "InputError",
    "MapQuality", "NodeStatistics", "Transitions", "Stability", "Plan", "ClusterQuality",
    "ClassificationQuality", "RegressionQuality", "MapClassificationQuality", "MapRegressionQuality",
]  # fmt: skip


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def one_line(text):
    return " ".join(text.split()).replace("|", r"\|")


def described(thing):
    """A docstring, with each of its sections as a table."""
    summary, *sections = re.split(r"\n(\w+)\n-+\n", inspect.cleandoc(thing.__doc__))
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, re.MULTILINE)
        rows = [f"| `{names.replace(', ', '`, `')}` | {one_line(text)} |" for names, text in entries]
        yield "\n".join([f"| {title.lower()} | |", "| --- | --- |", *rows])


def listed(members):
    return "\n".join(f"- {head}: {' '.join(inspect.getdoc(member).split())}" for head, member in members)


def members(cls):
    for name, member in inspect.getmembers(cls):
        ours = any(name in vars(base) and base.__module__.startswith("distsom") for base in cls.__mro__)
        inherited = (
            cls is not distsom.SOM and issubclass(cls, distsom.SOM) and member is getattr(distsom.SOM, name, None)
        )
        if (
            ours
            and not inherited
            and name != "progress_error"
            and (cls is not distsom.Dataset or name in PUBLIC)
            and not name.startswith("_")
            and not re.fullmatch(r"set_\w+_request", name)
        ):
            if inspect.isroutine(member) and not isinstance(member, functools.cached_property):
                yield signature(name, member), member
            elif isinstance(member, property | functools.cached_property) and member.__doc__:
                yield f"`{name}`", member


def python_api():
    assert {*ORDER, "plot"} == set(distsom.__all__)
    for name in ORDER:
        thing = getattr(distsom, name)
        yield f"### {name}"
        if inspect.isfunction(thing) or "Parameters" in thing.__doc__:
            yield signature(name, thing)
        yield from described(thing)
        if inspect.isclass(thing):
            yield listed(members(thing))
    yield from ("### plot", distsom.plot.__doc__)
    functions = {name: getattr(distsom.plot, name) for name in distsom.plot.__all__}
    yield listed((signature(name, function), function) for name, function in functions.items())


def options(command, context, left_out=()):
    flags = [option for option in command.params if isinstance(option, click.Option) and option.name not in left_out]
    records = [option.get_help_record(context) for option in flags]
    rows = [f"| `{one_line(flag)}` | {one_line(text)} |" for flag, text in filter(None, records)]
    return "\n".join(["| option | |", "| --- | --- |", *rows]) if rows else ""


def commands(group, path, shared):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}", shared)
        else:
            context = click.Context(command)
            yield f"### {path} {name}"
            usage = " ".join([path, name, *command.collect_usage_pieces(context)])
            yield f"`{usage}`: {command.get_short_help_str(200)}"
            yield options(command, context, shared)


def reference():
    shared = click.command()(reads_data(lambda: None))
    parts = [
        "# Reference",
        "`make docs` writes this page from the docstrings. Whatever is not on it is private, and may change. The "
        "models also have scikit-learn's `get_params`, `set_params`, `fit_transform` and `get_feature_names_out`.",
        "## Python",
        *python_api(),
        "## Commands",
        "Every command but `demo` takes these options.",
        options(shared, click.Context(shared)),
        *commands(cli, "distsom", [option.name for option in shared.params]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
