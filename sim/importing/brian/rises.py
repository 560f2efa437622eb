"""Recognises a synapse with a rise time that a script writes as the difference of two decaying variables."""

from dataclasses import replace

import numpy as np

from ..draft import Link


def with_rises(links: list[Link]) -> list[Link]:
    """Return the links, with each pair that makes a difference of exponentials joined into one."""
    joined: list[Link] = []
    for link in links:
        for k, other in enumerate(joined):
            fast, slow = sorted((link, other), key=lambda one: one.channel.receptor.tau_ms)
            if _cancel_at_first(fast, slow):
                receptor = replace(slow.channel.receptor, rise_ms=fast.channel.receptor.tau_ms)
                channel = slow.channel._replace(receptor=receptor)
                joined[k] = slow._replace(channel=channel, weight_mv=slow.weight_mv + fast.weight_mv)
                break
        else:
            joined.append(link)
    return joined


def _cancel_at_first(fast: Link, slow: Link) -> bool:
    """Whether the same synapses start two exponentials of equal height and opposite sign.

    The height of an exponential is its weight over its time constant.
    """
    rise, decay = fast.channel.receptor, slow.channel.receptor
    if decay.rise_ms or not 0 < rise.tau_ms < decay.tau_ms or rise != replace(decay, tau_ms=rise.tau_ms):
        return False
    return (
        all(getattr(fast, name) == getattr(slow, name) for name in ("source", "target", "short_term", "starts_ms"))
        and all(np.array_equal(getattr(fast, name), getattr(slow, name)) for name in ("pre", "post", "delay_ms"))
        and np.allclose(fast.weight_mv / rise.tau_ms, -slow.weight_mv / decay.tau_ms, rtol=1e-9, atol=0)
    )
