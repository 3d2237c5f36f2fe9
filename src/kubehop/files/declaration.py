"""The file that declares a cluster, for `reconcile` and `pools`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from kubehop import yamlio
from kubehop.config.documents import written
from kubehop.config.documents.mistakes import raise_all, suggest
from kubehop.config.documents.written import Written
from kubehop.config.settings import Settings, assign, unset
from kubehop.errors import InputError
from kubehop.model import selector
from kubehop.model.planning.limits import WIDTH
from kubehop.model.planning.request import Pool
from kubehop.model.planning.route import WorkerPolicy
from kubehop.model.version import Version
from kubehop.plan.phases import canonical

# Keys are checked against these before any cluster is asked, and again against its own.
_ANY_CLUSTER = Settings(
    {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration"},
    {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"},
    {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"},
    "",
)


def checked(check: Any) -> AfterValidator:
    """Make a validator of a function that raises InputError."""

    def validate(text: str) -> str:
        try:
            check(text)
        except InputError as error:
            raise ValueError(error) from None
        return text

    return AfterValidator(validate)


_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
VersionText = Annotated[str, checked(Version.parse)]


class PoolFields(BaseModel):
    """What the file and the operator's resource both say of a pool."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")
    selector: Annotated[str, checked(selector.parse)]
    """A label selector, as kubectl takes it."""
    policy: Annotated[Literal["in-place", "external"], _ANY_CASE] = "in-place"
    """Upgraded where it stands, or replaced by something else and never logged in to."""
    hold: bool = False
    """Leave it on its version. A route that skew then forbids is refused."""
    max_unavailable: str | None = Field(default=None, pattern=f"^{WIDTH}$")
    """How many of its nodes may be unavailable at once: a count, or a percentage of the pool."""

    @property
    def pool(self) -> Pool:
        return Pool(self.name, self.selector, self.policy, self.hold)


class DeclaredPool(PoolFields):
    """Workers that are treated alike. A node belongs to the first pool that selects it."""

    replace: str | None = None
    """For an external pool, a local command that replaces its machines."""


class ClusterFields(BaseModel):
    """What the file and the operator's resource both say of a cluster."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    version: VersionText | None = None
    """The Kubernetes version. 1.33 means its newest patch."""
    via: list[VersionText] = []
    """Exact versions for the hops between."""
    workers: Annotated[WorkerPolicy, _ANY_CASE] = "all"
    """Roll workers to the version, only as skew demands, or never."""
    settings: dict[str, Any] = {}
    """Keys as `kubehop config set` takes them. null unsets one."""
    skips: list[Annotated[str, checked(canonical)]] | None = None
    """The phases that the cluster stores as skipped."""


class Declaration(ClusterFields):
    """A cluster as it should be. What the file leaves out stays as it is."""

    model_config = ConfigDict(title="kubehop cluster")

    format: Literal[1] = 1
    pools: list[DeclaredPool] = []

    def applied_to(self, settings: Settings, removals_only: bool = False) -> Settings:
        wanted = {} if removals_only else self.settings
        settings = unset(settings, [key for key, value in self.settings.items() if value is None])
        return assign(settings, [each for key in wanted for each in _assignments(key, wanted[key])])


def read_declaration(path: Path) -> Declaration:
    """Read and check the file. Raises one InputError with every mistake and its line."""
    documents = written.documents(yamlio.read_text(path), str(path))
    if len(documents) != 1 or not isinstance(documents[0].value, dict):
        raise InputError(f"{path} must hold one mapping, such as `version: 1.33.4`. Correct it.")
    [document] = documents
    # As text, so that 1.30 stays 1.30. pydantic reads the booleans from their spelling.
    spelled = {key: value for key, value in document.spelling().items() if value is not None}
    if "format" in spelled:
        spelled["format"] = document.value["format"]
    problems = _bad_settings(document, spelled.get("settings"))
    try:
        declaration = Declaration.model_validate(spelled)
    except ValidationError as error:
        problems += [_explained(document, each) for each in error.errors()]
    pools = spelled.get("pools")
    pool_names = set()
    for index, pool in enumerate(pools if isinstance(pools, list) else ()):
        if isinstance(pool, dict) and isinstance(name := pool.get("name"), str):
            place = document.at("pools", index)
            if name in pool_names:
                problems.append(place.says(f"a second pool named {name!r}. Rename it."))
            if pool.get("replace") and str(pool.get("policy")).lower() != "external":
                problems.append(place.at("replace").says("replace needs `policy: external`."))
            pool_names.add(name)
    raise_all(
        sorted(
            problems, key=lambda text: int(text.removeprefix(f"{path}, line ").partition(":")[0])
        )
    )
    return declaration


def _assignments(key: str, value: object) -> list[str]:
    if value is None:
        return []
    values = value if isinstance(value, list) and ".extraArgs." in key else [value]
    return [f"{key}={each if isinstance(each, str) else json.dumps(each)}" for each in values]


def _bad_settings(document: Written, settings: object) -> list[str]:
    problems = []
    for key, value in settings.items() if isinstance(settings, dict) else ():
        try:
            Declaration(settings={str(key): value}).applied_to(_ANY_CLUSTER)
        except InputError as error:
            problems.append(document.at("settings", key).says(str(error).replace("\n", " ")))
    return problems


def _explained(document: Written, error: Any) -> str:
    path = error["loc"]
    message = str(error["msg"]).removeprefix("Value error, ").rstrip(".")
    if error["type"] == "extra_forbidden":
        known = (DeclaredPool if len(path) > 1 else Declaration).model_fields
        message = f"there is no such key. {suggest(str(path[-1]), known, 0.6) or 'Remove it.'}"
    try:
        place = document.at(*path)
    except (LookupError, TypeError):
        place = document
    ending = "" if message.endswith((".", "?")) else "."
    return place.says(f"{'.'.join(map(str, path))}: {message}{ending}")
