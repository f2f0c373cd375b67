/*
 * time_datum.c
 *	  Ranges, dates and intervals as spans and durations.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "util/range_datum.h"
#include "util/time_datum.h"

Oid
time_range_type(TimeType type)
{
	return type == TIME_TIMESTAMPTZ ? TSTZRANGEOID : type == TIME_TIMESTAMP ? TSRANGEOID : DATERANGEOID;
}

static inline Instant
instant_from_date(DateADT date)
{
	if (DATE_IS_NOBEGIN(date))
		return INSTANT_MIN;
	return date >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE ? INSTANT_MAX : date * USECS_PER_DAY;
}

Instant
instant_from_datum(Datum value, TimeType type)
{
	return type == TIME_DATE ? instant_from_date(DatumGetDateADT(value)) : DatumGetTimestamp(value);
}

static Datum
instant_to_datum(Instant instant, TimeType type, bool round_up)
{
	int64 days = instant / USECS_PER_DAY;
	int64 rest = instant % USECS_PER_DAY;

	if (type != TIME_DATE)
		return TimestampGetDatum(instant);
	return DateADTGetDatum(days + (round_up ? rest > 0 : -(rest < 0)));
}

char *
instant_to_cstring(Instant instant, TimeType type)
{
	PGFunction output = type == TIME_TIMESTAMPTZ ? timestamptz_out : type == TIME_TIMESTAMP ? timestamp_out : date_out;

	if (!IS_VALID_TIMESTAMP(instant))
		return pstrdup(instant < 0 ? "-infinity" : "infinity");
	return DatumGetCString(DirectFunctionCall1(output, instant_to_datum(instant, type, false)));
}

Instant
instant_after(Instant instant, TimeType type)
{
	Instant after = instant_shift(instant, type == TIME_DATE ? USECS_PER_DAY : 1);

	return after >= END_TIMESTAMP ? INSTANT_MAX : after;
}

Instant
instant_before(Instant instant, TimeType type)
{
	return instant_shift(instant, type == TIME_DATE ? -USECS_PER_DAY : -1);
}

static inline Instant
instant_from_bound(int64 bound, TimeType type, bool after)
{
	Instant instant = type == TIME_DATE ? instant_from_date((DateADT) bound) : bound;

	return after ? instant_after(instant, type) : instant;
}

Span
span_from_range(Datum range, TimeType type)
{
	StoredRange stored = stored_range(range);
	Span span = SPAN_ALWAYS;

	if (stored.flags & RANGE_EMPTY)
		return SPAN_NEVER;
	if (!(stored.flags & RANGE_LB_INF))
		span.start = instant_from_bound(stored.lower, type, !(stored.flags & RANGE_LB_INC));
	if (!(stored.flags & RANGE_UB_INF))
		span.end = instant_from_bound(stored.upper, type, stored.flags & RANGE_UB_INC);
	return span;
}

Span
window_from_range(Datum range, TimeType type)
{
	Span span = span_from_range(range, type);

	if (span_is_empty(span))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("window is empty"),
				errhint("Give a window that ends after it starts."));
	return span;
}

bool
range_has_closed_end(Datum range)
{
	return (stored_range(range).flags & RANGE_UB_INC) != 0;
}

Datum
span_to_range(Span span, TimeType type)
{
	TypeCacheEntry *range_type = lookup_type_cache(time_range_type(type), TYPECACHE_RANGE_INFO);
	RangeBound lower = {.infinite = span.start < MIN_TIMESTAMP, .inclusive = true, .lower = true};
	RangeBound upper = {.infinite = span.end >= END_TIMESTAMP};

	if (!lower.infinite)
		lower.val = instant_to_datum(span.start, type, false);
	if (!upper.infinite)
		upper.val = instant_to_datum(span.end, type, true);
#if PG_VERSION_NUM >= 160000
	return RangeTypePGetDatum(range_serialize(range_type, &lower, &upper, false, NULL));
#else
	return RangeTypePGetDatum(range_serialize(range_type, &lower, &upper, false));
#endif
}

static Instant
add_interval(PGFunction add, const Duration *duration, Instant start)
{
	Interval interval = {.time = duration->microseconds, .day = duration->days, .month = duration->months};

	if (!IS_VALID_TIMESTAMP(start))
		return start;
	return DatumGetTimestamp(DirectFunctionCall2(add, TimestampGetDatum(start), IntervalPGetDatum(&interval)));
}

static Instant
add_in_session_zone(const Duration *duration, Instant start)
{
	return add_interval(timestamptz_pl_interval, duration, start);
}

static Instant
add_without_zone(const Duration *duration, Instant start)
{
	return add_interval(timestamp_pl_interval, duration, start);
}

/* The least that it can come to, in microseconds, given that days and months vary. */
static double
shortest_length(const Interval *interval)
{
	double hours = interval->month * (interval->month > 0 ? 28 * 24 - 1.0 : 31 * 24 + 1.0) +
				   interval->day * (interval->day > 0 ? 23.0 : 25.0);

	return hours * USECS_PER_HOUR + (double) interval->time;
}

Duration
duration_from_interval(const Interval *interval, TimeType type, const char *name)
{
	if (shortest_length(interval) <= 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be positive", name),
				errhint("Give an interval such as '2 hours'."));
	if (type == TIME_DATE && interval->time % USECS_PER_DAY != 0 && interval->time != PG_INT64_MAX)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a whole number of days", name),
				errhint("The windows are dates, so give an interval such as '2 days'."));
	return (Duration){interval->time,
					  interval->day,
					  interval->month,
					  type == TIME_TIMESTAMPTZ ? add_in_session_zone : add_without_zone};
}

/* In microseconds east of Greenwich.  The first and last days of the range of timestamps have their neighbours'. */
static int64
offset_at(Instant instant, NullableDatum zone)
{
	Datum at = TimestampTzGetDatum(Min(Max(instant, MIN_TIMESTAMP + USECS_PER_DAY), END_TIMESTAMP - 2 * USECS_PER_DAY));
	Datum local = zone.isnull ? DirectFunctionCall1(timestamptz_timestamp, at)
							  : DirectFunctionCall2(timestamptz_zone, zone.value, at);

	return DatumGetTimestamp(local) - DatumGetTimestampTz(at);
}

Timestamp
local_time_at(Instant instant, NullableDatum zone)
{
	return instant + offset_at(instant, zone);
}

/* AT TIME ZONE would take the second of a repeated time.  Like it, we rely on changes being two days apart or more. */
Instant
instant_of_local(Timestamp local, NullableDatum zone)
{
	int64 before = offset_at(local - USECS_PER_DAY, zone);
	int64 after = offset_at(local - before, zone);

	return local - (offset_at(local - after, zone) == after ? after : before);
}
