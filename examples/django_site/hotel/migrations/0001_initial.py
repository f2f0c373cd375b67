from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = (
        migrations.CreateModel(
            "RoomType",
            [
                ("name", models.CharField(primary_key=True, max_length=40, serialize=False)),
                ("rooms", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            "Reservation",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("room_type", models.ForeignKey("hotel.RoomType", on_delete=models.PROTECT)),
                ("check_in", models.DateField()),
                ("check_out", models.DateField()),
                ("rooms", models.PositiveIntegerField(default=1)),
            ],
        ),
    )
