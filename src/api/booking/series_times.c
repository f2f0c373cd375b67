/*
 * series_times.c
 *	  The windows of a recurrence rule in a time zone.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgtime.h"
#include "utils/builtins.h"

#include "algo/parse/rrule.h"
#include "api/booking/book.h"
#include "util/calendar.h"
#include "util/pg_allocator.h"

#define MAX_SERIES_DAYS ((Day) (MAX_SERIES_YEARS * DAYS_PER_YEAR))

static Recurrence
rule_from_text(const char *text)
{
	static const char *const complaints[] = {
		[RECURRENCE_MALFORMED] = "is malformed",
		[RECURRENCE_UNSUPPORTED] = "is not supported",
		[RECURRENCE_BAD_VALUE] = "has an invalid value",
		[RECURRENCE_REPEATED] = "repeats an earlier one",
		[RECURRENCE_MISPLACED] = "does not go with the other parts",
		[RECURRENCE_NO_FREQUENCY] = "has no FREQ",
		[RECURRENCE_ENDLESS] = "never ends",
	};
	Recurrence rule;
	RecurrenceFault fault = recurrence_parse(text, &rule);

	if (fault.status != RECURRENCE_OK)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("recurrence rule%s \"%s\" %s",
					   fault.status == RECURRENCE_NO_FREQUENCY || fault.status == RECURRENCE_ENDLESS ? "" : " part",
					   pnstrdup(fault.part, fault.length),
					   complaints[fault.status]),
				errhint("%s", fault.advice));
	return rule;
}

static int64
floor_divide(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

Instant
instant_in_zone(Instant local, const char *zone_name)
{
	return instant_of_local(local, zone_named(zone_name));
}

/* The last instant at which an occurrence may start. */
static Instant
last_start(const Recurrence *rule, NullableDatum zone)
{
	Timestamp until = rule->until_day * USECS_PER_DAY + rule->until_second * USECS_PER_SEC;

	if (rule->until_kind == UNTIL_NONE)
		return INSTANT_MAX;
	if (rule->until_kind == UNTIL_DATE)
		return instant_of_local(until + USECS_PER_DAY, zone) - 1;
	return (rule->until_kind == UNTIL_UTC ? until : instant_of_local(until, zone)) + USECS_PER_SEC - 1;
}

static void
check_first(Span first, Instant last)
{
	int64 length;

	if (!span_is_bounded(first) || __builtin_sub_overflow(first.end, first.start, &length))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the first window of a series must have a start and an end"),
				errhint("Pass the window of one occurrence, and end the series with COUNT or UNTIL."));
	require_valid(first.start <= last, "the recurrence rule's UNTIL is before the first window", "Give a later UNTIL.");
}

static void
check_count(int count)
{
	if (count > MAX_OCCURRENCES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a series cannot have more than %d occurrences", MAX_OCCURRENCES),
				errhint("Give a smaller COUNT or an earlier UNTIL."));
}

static void
check_reach(Day days, int found)
{
	if (days > MAX_SERIES_DAYS)
		ereport(
			ERROR,
			errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a series cannot go on for more than %d years", MAX_SERIES_YEARS),
			errdetail_plural(
				"The rule has %d occurrence in that time.", "The rule has %d occurrences in that time.", found, found),
			errhint("Give a smaller COUNT or an earlier UNTIL, and check that the rule's days exist."));
}

static void
check_instant(Instant instant)
{
	if (!IS_VALID_TIMESTAMP(instant))
		ereport(ERROR,
				errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("the series goes beyond the range of timestamps"),
				errhint("Give an earlier or shorter first window."));
}

/* How long each occurrence lasts on the local clock. */
typedef struct Length
{
	int64 months;
	int64 on_clock; /* if there are no months */
	int64 elapsed;
} Length;

static Length
length_of(const Recurrence *rule, NullableDatum zone, Span first)
{
	Timestamp start = local_time_at(first.start, zone);
	Timestamp end = local_time_at(first.end, zone);
	Length length = {0, end - start, first.end - first.start};

	if (rule->frequency >= FREQUENCY_MONTHLY && length.on_clock % USECS_PER_DAY == 0)
		length.months = whole_months_between(floor_divide(start, USECS_PER_DAY), floor_divide(end, USECS_PER_DAY));
	return length;
}

/* A window that the clocks would skip or turn round keeps the first one's elapsed length. */
static Instant
end_of(NullableDatum zone, const Length *length, Timestamp start)
{
	Day day = floor_divide(start, USECS_PER_DAY);
	int64 on_clock =
		length->months > 0 ? (day_add_months(day, length->months) - day) * USECS_PER_DAY : length->on_clock;
	Instant end = instant_shift(start, on_clock);

	if (IS_VALID_TIMESTAMP(end))
		end = instant_of_local(end, zone);
	return end > instant_of_local(start, zone) ? end : instant_shift(instant_of_local(start, zone), length->elapsed);
}

Occurrences
occurrences_of(Span first, const char *rule_text, const char *zone_name)
{
	Recurrence rule = rule_from_text(rule_text);
	NullableDatum zone = zone_named(zone_name);
	Instant last = last_start(&rule, zone);
	Occurrences found = {palloc(sizeof(Span)), 1};
	int allocated = 1;
	Timestamp local;
	Day first_day;
	Length length;

	check_first(first, last);
	check_count(rule.count);
	found.spans[0] = first;
	length = length_of(&rule, zone, first);
	local = local_time_at(first.start, zone);
	first_day = floor_divide(local, USECS_PER_DAY);
	for (Day days = 1; found.count != rule.count; days++)
	{
		Instant start = instant_of_local(local + days * USECS_PER_DAY, zone);
		Instant end;

		CHECK_FOR_INTERRUPTS();
		if (start > last)
			break;
		check_reach(days, found.count);
		check_instant(start);

		/* Where a zone skips a whole day, two days give one instant. */
		if (!recurrence_falls_on(&rule, first_day, first_day + days) || start <= found.spans[found.count - 1].start)
			continue;
		end = end_of(zone, &length, local + days * USECS_PER_DAY);
		check_instant(end);
		check_count(found.count + 1);
		found.spans = array_reserve(&pg_allocator, found.spans, found.count, &allocated, sizeof(Span));
		found.spans[found.count++] = (Span){start, end};
	}
	return found;
}
