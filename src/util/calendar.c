/*
 * calendar.c
 *	  Days, weeks, months, quarters and years, by the clocks of a time zone.
 */
#include "postgres.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "util/calendar.h"

#define USECS_PER_YEAR (366 * USECS_PER_DAY)

/* Calendar arithmetic is safe between these. */
#define FIRST_INSTANT (MIN_TIMESTAMP + 2 * USECS_PER_YEAR)
#define LAST_INSTANT (END_TIMESTAMP - 2 * USECS_PER_YEAR)

/* The clocks change each year, and there is a leap year in any eight. */
static const Period periods[] = {{"day", {.day = 1}, USECS_PER_YEAR},
								 {"week", {.day = 7}, USECS_PER_YEAR},
								 {"month", {.month = 1}, 2 * USECS_PER_YEAR},
								 {"quarter", {.month = 3}, 9 * USECS_PER_YEAR},
								 {"year", {.month = 12}, 9 * USECS_PER_YEAR}};

const Period *
period_named(const char *name)
{
	for (size_t i = 0; i < lengthof(periods); i++)
		if (strcmp(periods[i].name, name) == 0)
			return &periods[i];
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("there is no period \"%s\"", name),
			errhint("Use day, week, month, quarter or year."));
}

/*
 * pg_tzset() spells a zone as the database does, and a POSIX rule in capitals.
 * The database's own abbreviations, such as EST, are in capitals too, and its
 * files that are no place, such as "localtime", begin with a small letter.
 */
static bool
is_zone_name(const char *name)
{
	if (strcmp(name, "UTC") == 0 || strcmp(name, "GMT") == 0)
		return true;
	return name[0] >= 'A' && name[0] <= 'Z' && strpbrk(name, "abcdefghijklmnopqrstuvwxyz") != NULL &&
		   strcmp(name, "Factory") != 0;
}

NullableDatum
zone_named(const char *name)
{
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL || !is_zone_name(pg_get_timezone_name(zone)))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not the full name of an IANA time zone", name),
				errdetail("An abbreviation or an offset does not say when a place changes its clocks."),
				errhint("Use a name such as Europe/Berlin, or UTC."));
	return (NullableDatum){CStringGetTextDatum(name), false};
}

static Timestamp
local_plus(Timestamp local, const Interval *interval)
{
	return DatumGetTimestamp(
		DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(local), PointerGetDatum(interval)));
}

Span
period_at(const Period *period, NullableDatum zone, Instant instant)
{
	Instant shown = Min(Max(instant, FIRST_INSTANT), LAST_INSTANT);
	Timestamp local = DatumGetTimestamp(DirectFunctionCall2(
		timestamp_trunc, CStringGetTextDatum(period->name), TimestampGetDatum(local_time_at(shown, zone))));
	Span span = {.end = instant_of_local(local, zone)};

	/* Clocks that go back over midnight show the old period again after the new one has begun. */
	do
	{
		local = local_plus(local, &period->length);
		span = (Span){span.end, instant_of_local(local, zone)};
	} while (span.end <= shown);
	return (Span){span.start <= FIRST_INSTANT ? INSTANT_MIN : span.start,
				  span.end > LAST_INSTANT ? INSTANT_MAX : span.end};
}

Instant
instant_plus(Instant instant, const Interval *interval, NullableDatum zone)
{
	double days = 31.0 * interval->month + interval->day;

	if (days != 0 && instant > FIRST_INSTANT)
		instant = (double) instant + days * (double) USECS_PER_DAY > (double) LAST_INSTANT
					  ? INSTANT_MAX
					  : instant_of_local(local_plus(local_time_at(instant, zone),
													&(Interval){.day = interval->day, .month = interval->month}),
										 zone);
	return instant_shift(instant, interval->time);
}
