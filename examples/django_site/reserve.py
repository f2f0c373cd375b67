"""Submits the form twice, as a view would, and asks what is free."""

from datetime import date

import django


def main() -> None:
    from hotel.forms import ReservationForm
    from hotel.models import RoomType

    double, _ = RoomType.objects.get_or_create(name="double", rooms=4)
    stay = {"room_type": "double", "check_in": "2130-03-01", "check_out": "2130-03-04"}
    for rooms in ("3", "2"):
        form = ReservationForm(stay | {"rooms": rooms})
        print(f"reserved {rooms} rooms" if form.reserve() else f"refused: {form.errors.as_json()}")
    print(f"free: {double.rooms_free(date(2130, 3, 2), date(2130, 3, 6))}")


django.setup()
main()
