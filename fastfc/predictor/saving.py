"""A predictor and its networks in a file."""

from typing import Any

from fastfc import _validation as checks
from fastfc import reference
from fastfc.encoding import ENCODING, Encoding
from fastfc.engine import saving
from fastfc.engine.base import BaseNetwork
from fastfc.engine.network import Network
from fastfc.predictor.combine import Combiner
from fastfc.predictor.decode import DECODER, Decoder
from fastfc.predictor.predictor import Predictor
from fastfc.storage.schema import FLAG, INTEGER, TEXT, ListOf, Record, require
from fastfc.tables.reader import READER, Reader

ENGINES: dict[str, type[BaseNetwork]] = {"native": Network, "reference": reference.Network}


class _NetworkSchema:
    def write(self, value: BaseNetwork) -> dict[str, Any]:
        return saving.describe(value.__getstate__(), value.engine)

    def read(self, plain: Any, where: str) -> BaseNetwork:
        state = saving.read_state(plain, where)
        return ENGINES[checks.choice("engine", state["engine"], ENGINES)].from_state(state)


def definition(network: BaseNetwork) -> tuple[Any, ...]:
    """Return what all members of a model have in common."""
    return network.sizes, network.activation, network.output, network.loss, network.dtype


def check(predictor: Predictor) -> None:
    """Raise `ValueError` unless the stages fit together, as they do where `train` made them."""
    networks, combiner, target = predictor.networks, predictor.combiner, predictor.target
    count = combiner.copies * combiner.heads
    require(len(networks) == count > 0, f"there are {len(networks):,} networks, not {count:,}")
    first = networks[0]
    require(
        all(definition(network) == definition(first) for network in networks)
        and (first.sizes[0], first.sizes[-1]) == (predictor.encoding.width, combiner.outputs),
        "a member is not the network that the recipe needs",
    )
    require(
        predictor.decoder.several_quantiles == isinstance(first.quantile, tuple),
        "the decoder does not fit the quantiles",
    )
    require(
        (first.output == "identity") == (target.task == "regression"),
        f"the networks are not for {target.task}",
    )


def _build(
    reader: Reader,
    encoding: Encoding,
    networks: list[BaseNetwork],
    combiner: Combiner,
    decoder: Decoder,
) -> Predictor:
    encoding.attach(reader)
    return Predictor(reader, encoding, networks, combiner, decoder)


NETWORK = _NetworkSchema()
PREDICTOR = Record(
    _build,
    reader=READER,
    encoding=ENCODING,
    networks=ListOf(NETWORK),
    combiner=Record(
        Combiner, multiclass=TEXT, copies=INTEGER, classes=INTEGER, outputs=INTEGER, softmax=FLAG
    ),
    decoder=DECODER,
)
