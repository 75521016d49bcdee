"""An entry on a tape: undoing one run of a region, in the shadows of its inputs and outputs."""

import operator
from typing import Any

from adcompiler import devices, support
from adcompiler.devices import device_support, is_plain_array, namespace
from adcompiler.driver.variants import CompiledRegion, Reverse
from adcompiler.errors import Location, note_pass
from adcompiler.runtime.blame import Place, claim_origin
from adcompiler.runtime.registry import Ref, View, root_of, slot_of
from adcompiler.runtime.shadows import Shadows


class RegionPullback:
    __slots__ = ("blanks", "inputs", "outputs", "place", "region", "saved", "variant")

    def __init__(
        self,
        region: CompiledRegion,
        variant: Reverse,
        inputs: list[Ref],
        outputs: list[Ref],
        blanks: Any,
        saved: Any,
        place: Place | None,
    ) -> None:
        self.region, self.variant, self.saved = region, variant, saved
        self.inputs, self.outputs, self.blanks = inputs, outputs, blanks
        self.place = place  # the user's line, if the region quotes none

    def __call__(self, shadows: Shadows, careful: bool) -> None:
        before = support.ORIGIN.get()
        try:
            shadows.undo(self, careful)
        except Exception as error:
            if self.place:
                note_pass(error, "backward", Location(*self.place))
            raise
        claim_origin(self.place, before)

    def pull(self, shadows: Shadows, careful: bool) -> None:
        variant, written = self.variant, self.region.written
        if not any(map(shadows.has, self.outputs)):
            return
        if devices.cupy() and self.pull_numbers(shadows, careful):
            return
        backward = shadows.backward(variant, careful)
        get = shadows.unfetched if self.region.on_device else shadows.get
        seeds = [
            shadows.zeros(*blank) if blank else get(ref)
            for ref, blank in zip(self.outputs, self.blanks, strict=True)
        ]
        for at, ref in zip(variant.outputs, self.outputs, strict=True):
            if at not in written.values():
                shadows.discard(ref)
        # The backward pass works in these shadows directly, unless two would be one buffer.
        direct = {
            at: seeds[variant.outputs.index(out)] for at, out in written.items() if self.inputs[at]
        }
        totals = []
        for at in variant.totals:
            ref = self.inputs[at]
            total = shadows.get(ref)
            assert isinstance(ref, View)
            if ref.repeats or any(slot_of(self.inputs[other]) is ref.slot for other in direct):
                total = namespace(total).zeros(total.shape, total.dtype)
            else:
                direct[at] = total
            totals.append(total)
        gradients = dict(
            zip(
                variant.inputs, shadows.perform(backward, *totals, *seeds, *self.saved), strict=True
            )
        )
        if direct:
            roots = {id(root_of(shadow)) for shadow in direct.values()}
            for at, gradient in gradients.items():
                if (
                    is_plain_array(gradient)
                    and gradient is not direct.get(at)
                    and id(root_of(gradient)) in roots
                ):
                    gradients[at] = shadows.perform(namespace(gradient).array, gradient)
            for at, shadow in direct.items():
                if (gradient := gradients.pop(at)) is not shadow:
                    shadows.perform(operator.setitem, shadow, ..., gradient)
        for at, gradient in gradients.items():
            shadows.add(self.inputs[at], gradient, mine=True)

    def pull_numbers(self, shadows: Shadows, careful: bool) -> bool:
        """Undo arithmetic on real numbers without fetching its seeds, by scaling its partials."""
        variant, perform = self.variant, shadows.perform
        if not variant.on_host_numbers or not any(map(shadows.is_deferred, self.outputs)):
            return False
        backward = variant.careful_backward if careful else variant.backward
        times = device_support.device_times if careful else operator.mul
        for ref in filter(shadows.has, self.outputs):
            partials = perform(backward, *(float(r is ref) for r in self.outputs), *self.saved)
            scale = times if shadows.is_deferred(ref) or not careful else support.times
            for at, partial in zip(variant.inputs, partials, strict=True):
                shadows.add(self.inputs[at], perform(scale, shadows.unfetched(ref), partial))
            shadows.discard(ref)
        return True
