//! Python's runners.

use super::{Integration, Language, Runner, runner, without_adapter};

const PYTHON: Integration = Integration::Adapter(Language::Python);

pub const RUNNERS: &[Runner] = &[
    Runner {
        unless: &["--no-testfence"],
        ..runner(
            "pytest",
            &["pytest", "py.test"],
            // The last two are the launchers of VS Code and PyCharm.
            &["pytest", "pytest-3", "py.test", "run_pytest_script.py", "_jb_pytest_runner.py"],
            PYTHON,
        )
    },
    Runner {
        test_files: (
            &["test*.py", "*_test.py", "*tests.py", "test/*.py", "tests/*.py", "*/test/*.py", "*/tests/*.py"],
            &["unittest", "pytest", "django.test"],
        ),
        ..runner(
            "unittest",
            &["unittest"],
            &[
                "unittest",
                "nose2",
                "trial",
                "twisted.trial",
                "testtools.run",
                "stestr run",
                "manage.py test",
                "django test",
                "django-admin test",
                "*/unittestadapter/discovery.py",
                "*/unittestadapter/execution.py",
                "_jb_unittest_runner.py",
                "django_test_manage.py test",
            ],
            PYTHON,
        )
    },
    without_adapter("behave", &["behave"]),
    without_adapter("Robot Framework", &["robot ... *.robot", "pabot"]),
];
