"""A model test of the whole product: drawn sequences of public calls, checked after each step in plain Python.

The model predicts no placement.  It reads back the rows that a step left, and judges them and the step's answers.

To add a call, write a rule in `booking_rules`, `edit_rules`, `fleet_rules` or `owner_rules`, or in a new base class
of `run.Machine`.
To add something that must hold after every write, add a function to `invariants.INVARIANTS`, or to
`room.INVARIANTS` if it is about moves, cuts or groups.
"""
