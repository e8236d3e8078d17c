import subprocess
import sys
from itertools import product

from foldwise.data.values import units


def test_every_trusted_spelling_reaches_pint():
    registry = units._registry()
    names = [name for name, unit in registry._units.items() if units._MEASURES.fullmatch(unit.name)]
    spellings = map("".join, product(registry._prefixes, names, ["", "s"]))
    trusted = [spelling for spelling in spellings if units._measure(spelling)]
    assert {"kg", "kilometres", "lbs", "GiB"} <= set(trusted)
    forms = [form.format(unit) for unit in trusted for form in ("{}", "sq. {}", "{}2", "{}.")]
    assert all(map(units._MAY_BE_MEASURE.search, forms))


def test_plain_words_do_not_load_pint():
    program = (
        "import sys; from foldwise.data.values.units import multipliers\n"
        "assert multipliers(['Story', 'Fin']) is None and 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
