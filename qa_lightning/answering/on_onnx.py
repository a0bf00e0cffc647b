"""A member that runs on ONNX Runtime, always on the CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pydantic import create_model

from qa_lightning import process
from qa_lightning.answering.member import Member
from qa_lightning.data.pieces import PieceTokenizer
from qa_lightning.errors import UserError
from qa_lightning.models.arguments import argument_fields
from qa_lightning.models.exported import GRAPH
from qa_lightning.models.network import Network
from qa_lightning.models.onnx_network import OnnxNetwork
from qa_lightning.models.stored import StoredModel


class OnnxMember(Member):
    def __init__(self, stored: StoredModel) -> None:
        assert stored.onnx and stored.folder
        graph = (stored.folder / GRAPH).read_bytes()
        self._at_once = max(2, process.cores() // 2)
        try:
            common = create_model("arguments", **argument_fields(Network))(**stored.arguments)
            definition = stored.arguments["definition"] if stored.onnx.reads_pieces else None
            pieces = PieceTokenizer.of(definition) if definition else None
            model = OnnxNetwork(graph, pieces, **common.model_dump())
        except (UserError, MemoryError):
            raise
        except Exception as error:  # the runtime's and the tokenizer's errors share no base class
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{stored.source} is damaged ({cause}).") from None
        # The graph never reads padding, so any amount is worth one batch less.
        model.windowing = stored.onnx.windowing._replace(spare_padding=2000)
        model.calibration = stored.calibration
        super().__init__(stored, model)

    def each[T](
        self, work: Callable[[T], None], batches: Sequence[T], tokens: Sequence[int]
    ) -> None:
        """The network spreads a batch's rows over the cores, while another batch is decoded."""
        with ThreadPoolExecutor(self._at_once) as pool:
            list(pool.map(work, batches))
