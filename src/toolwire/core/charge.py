"""What one attempt at a request may be billed for."""

from attrs import field, frozen

from toolwire.core import checks
from toolwire.core.response import Usage


@frozen
class Charge:
    """One attempt that a provider may bill, whether or not its reply was used.

    Attributes:
        model: The id that was asked for.
        usage: The counts that the provider had reported when the attempt ended.
        cost: In dollars, where the host reports it. `toolwire.prices.price` computes it elsewhere.
        complete: False if the reply broke off or was stopped, so the bill may exceed `usage`.
        provider: The provider's name.
        reported_model: The model that the reply names, such as the one behind a deployment.
        tokens: Input plus output, with an estimate for whatever the provider did not report.
    """

    model: str = field(validator=checks.string)
    usage: Usage = field(validator=checks.takes(Usage, "a Usage"))
    cost: float | None = None
    complete: bool = field(default=True, validator=checks.flag)
    provider: str = field(default="", kw_only=True)
    reported_model: str | None = field(default=None, kw_only=True)
    response_id: str | None = field(default=None, kw_only=True)
    tokens: int = field(kw_only=True)

    @tokens.default
    def _reported_tokens(self) -> int:
        usage = self.usage  # Validators run after defaults.
        return usage.input_tokens + usage.output_tokens if isinstance(usage, Usage) else 0
