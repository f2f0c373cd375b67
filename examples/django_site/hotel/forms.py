from django import forms
from django.db import IntegrityError, transaction

from hotel.models import Reservation


class ReservationForm(forms.ModelForm):
    class Meta:
        model = Reservation
        fields = ("room_type", "check_in", "check_out", "rooms")

    def clean(self) -> None:
        check_in, check_out = self.cleaned_data.get("check_in"), self.cleaned_data.get("check_out")
        if check_in and check_out and check_out <= check_in:
            self.add_error("check_out", "Check-out must be after check-in.")

    def reserve(self) -> bool:
        """Saves the form, or leaves it with errors.  Asking first would not do: the rooms could go in between."""
        if not self.is_valid():
            return False
        try:
            # A savepoint, so that a refusal leaves the request's transaction usable.
            with transaction.atomic():
                self.save()
        except IntegrityError as error:
            if error.__cause__.diag.sqlstate != "23P01":
                raise
            self.add_error("rooms", forms.ValidationError("Not that many rooms are free.", code="full"))
        return not self.errors
