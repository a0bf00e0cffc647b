"""What every section of the settings is built from, and how a misfit is worded."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qa_lightning.errors import UserError

Count = Annotated[int, Field(gt=0)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def validate[S: BaseModel](schema: type[S], values: Any, prefix: str = "") -> S:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = prefix + ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise UserError(f"There is no setting {key}.") from None
        if problem["type"] == "missing":
            raise UserError(f"The setting {key} is missing.") from None
        reason = problem["msg"].replace("Input", "it", 1)
        raise UserError(f"{key} can't be {problem['input']!r}: {reason}.") from None
