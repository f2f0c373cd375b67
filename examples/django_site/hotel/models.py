from datetime import date

from django.db import connection, models


class RoomType(models.Model):
    name = models.CharField(primary_key=True, max_length=40)
    rooms = models.PositiveIntegerField()

    def rooms_free(self, check_in: date, check_out: date) -> int:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT resched.remaining(%s, %s, daterange(%s, %s))",
                [Reservation._meta.db_table, self.pk, check_in, check_out],
            )
            return int(cursor.fetchone()[0])


class Reservation(models.Model):
    room_type = models.ForeignKey(RoomType, on_delete=models.PROTECT)
    check_in = models.DateField()
    check_out = models.DateField()
    rooms = models.PositiveIntegerField(default=1)
