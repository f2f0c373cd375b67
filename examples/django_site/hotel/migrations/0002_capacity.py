"""A migration of its own, since Django adds the foreign key, which leads to the limit, only as the first one ends."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("hotel", "0001_initial"),)

    operations = (
        # Takes a superuser, unless one has done it already.  Other applications may use it, so it is never dropped.
        migrations.RunSQL("CREATE EXTENSION IF NOT EXISTS resched CASCADE", reverse_sql=migrations.RunSQL.noop),
        migrations.RunSQL(
            """
            SELECT resched.add_constraint('hotel_reservation', key => 'room_type_id', during => 'check_in, check_out',
                                          amount => 'rooms', capacity_column => 'hotel_roomtype.rooms',
                                          name => 'rooms_suffice')
            """,
            reverse_sql="SELECT resched.drop_constraint('hotel_reservation', 'rooms_suffice')",
        ),
    )
