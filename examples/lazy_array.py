"""A lazy array, whose elements come from a closure, with and without a custom rule.

The gradient reaches what the closure captures. No rule is needed for that, but one can save
memory: this one keeps nothing from the forward pass, and evaluates each element again.
"""

import numpy as np

import adcompiler as ad


class LazyArray:
    def __init__(self, element, length):
        self.element, self.length = element, length

    def __getitem__(self, i):
        return self.element(i)


def total(array):
    return sum(array[i] for i in range(array.length))


def waves(frequency):
    return LazyArray(lambda i: np.sin(frequency * i), 50)


def loss(frequency):
    return total(waves(frequency))


def total_rule(array):
    def pullback(dy):
        # Each term is a Tangent that mirrors the array, down to the closure's variables.
        terms = (ad.vjp(LazyArray.__getitem__, array, i)[1](dy)[0] for i in range(array.length))
        return (sum(terms),)

    return total(array), pullback


def main():
    print("gradient of the array:", ad.grad(total)(waves(0.3)))
    plain = ad.grad(loss)(0.3)
    ad.defvjp(total)(total_rule)
    with_rule = ad.grad(loss)(0.3)
    print(f"without a rule {plain:.6f}, with one {with_rule:.6f}")
    return plain, with_rule


if __name__ == "__main__":
    main()
