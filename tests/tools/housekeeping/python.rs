//! Python's launchers and environment managers.

use super::Damage::{Remove, Write};
use super::{Damage, Row, check};
use crate::support::table;

const MAKE_WHEEL: &str =
    r#"cd "$FIXTURES/wheel" && python -m zipfile -c "$WORLD/run_tests-1.0-py3-none-any.whl" run_tests.py *.dist-info"#;
const MAKE_CONDA_ENVIRONMENT: &str =
    "mkdir -p ~/.conda/envs/acme/conda-meta && touch ~/.conda/envs/acme/conda-meta/history";

const fn row(command: &'static str, damage: Damage) -> Row {
    Row::new("python", command, damage)
}

table! { check;
    uv: row("uv run --offline python -m unittest", Write("~/.local/share/uv/python/.lock")),
    uvx: row(r#"uvx --offline --from "$WORLD"/*.whl run-tests"#, Write("~/.local/share/uv/tools/.gitignore"))
        .after(MAKE_WHEEL),
    pipx: Row {
        keeps_environment: false,
        ..row(r#"pipx run --spec "$WORLD"/*.whl run-tests"#, Write("~/.local/state/pipx/log/notes")).after(MAKE_WHEEL)
    },
    hatch: row("hatch run python -m unittest", Write("~/.local/share/hatch/env/notes")),
    pipenv: row("pipenv run python -m unittest", Write("~/.local/share/virtualenvs/notes")),
    poetry: row("poetry install --no-root && poetry run python -m unittest", Write("~/.config/pypoetry/config.toml")),
    pdm: row("pdm install && pdm run python -m unittest", Write("~/.local/state/pdm/log/notes")),
    nox: row("nox", Remove("~/.cache/nox/notes")),
    tox: row("tox", Write("~/.config/tox/config.ini")),
    pixi: row("pixi run test", Remove("~/.cache/rattler/cache/notes")),
    conda: row("conda run -n acme python -m unittest", Write("~/.conda/envs/.conda_envs_dir_test"))
        .after(MAKE_CONDA_ENVIRONMENT),
    micromamba: row("micromamba run -n acme python -m unittest", Remove("~/.cache/mamba/proc/notes"))
        .after("micromamba create --yes --offline -n acme"),
    matplotlib: Row::new("matplotlib", "pytest -s", Write("~/.config/matplotlib/matplotlibrc")),
}
