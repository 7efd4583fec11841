"""How the result of a fit is summed up and shown, whether it has one unit or many."""

import abc
import html
import textwrap
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from binomia.arrays import Floats
from binomia.distributions.arrays import interval_mass
from binomia.fitting.diagnostics import Diagnosis


class Summarised(abc.ABC):
    """`problems` say why it didn't converge; `notes`, what else to know."""

    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @abc.abstractmethod
    def quantities(self) -> dict[str, Floats]: ...

    @abc.abstractmethod
    def diagnoses(self) -> dict[str, Diagnosis]: ...

    @abc.abstractmethod
    def heading(self) -> str: ...

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def warning(self) -> str | None:
        """What to say wherever the results of a fit that didn't converge are shown."""
        return None if self.converged else " ".join(["NOT CONVERGED: don't rely on this fit.", *self.problems])

    def summary(self, *, mass: float = 0.95) -> pd.DataFrame:
        """A row for each fitted name and each definition made of them: mean sd low median high ess r_hat.

        `low` and `high` have equal tails and `mass` between them. A fit that didn't converge adds a `warning` column.
        """
        mass = interval_mass(mass, whole=False)
        rows, diagnoses = {}, self.diagnoses()
        for name, draws in self.quantities().items():
            with np.errstate(invalid="ignore", over="ignore"):
                spread = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [(1 - mass) / 2, 0.5, (1 + mass) / 2])]
            rows[name] = [*spread, diagnoses[name].ess, diagnoses[name].r_hat]
        columns = ["mean", "sd", "low", "median", "high", "ess", "r_hat"]
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter"), columns)
        table.attrs = self._verdict()
        return table if self.converged else table.assign(warning="not converged")

    def announced(self) -> Self:
        """Itself, after a warning for all that is worth knowing."""
        for message in [*filter(None, [self.warning]), *self.notes]:
            warnings.warn(message, stacklevel=3)
        return self

    def __repr__(self) -> str:
        table = self.summary().rename_axis(None).to_string(formatters=_FORMATS, float_format="{:.4g}".format)
        return "\n".join([self.heading(), table, *(textwrap.fill(text, 100) for text in self.problems + self.notes)])

    def _repr_html_(self) -> str:
        table = self.summary().rename_axis(None).to_html(formatters=_FORMATS, float_format="{:.4g}".format)
        title, method, *remarks = map(html.escape, [*self.heading().rsplit("\n", 1), *self.problems, *self.notes])
        return f"<p><strong>{title}</strong><br>{method}</p>{table}{''.join(f'<p>{text}</p>' for text in remarks)}"

    def _marked(self, result: xr.Dataset) -> xr.Dataset:
        """A result that says, even as a table, if it comes from a fit that didn't converge."""
        result.attrs |= self._verdict()
        if self.warning:
            warnings.warn(self.warning, stacklevel=3)
            result.coords["fit_warning" if "warning" in result else "warning"] = "not converged"
        return result

    def _verdict(self) -> dict[Any, Any]:
        return {"converged": int(self.converged)} | ({"warning": self.warning} if self.warning else {})


_FORMATS = {"ess": "{:.0f}".format, "r_hat": "{:.3f}".format}
