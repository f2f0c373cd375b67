/*
 * test_rrule.c
 *	  Reading recurrence rules, and the days that they choose.
 */
#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "check.h"
#include "algo/parse/rrule.h"

#define SECONDS_PER_DAY 86400
#define UNIX_DAYS_TO_2000 10957

static Day
day_of(int year, int month, int day)
{
	struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};

	return timegm(&date) / SECONDS_PER_DAY - UNIX_DAYS_TO_2000;
}

static struct tm
date_of(Day day)
{
	return *gmtime(&(time_t){(day + UNIX_DAYS_TO_2000) * SECONDS_PER_DAY});
}

static Recurrence
parsed(const char *text)
{
	Recurrence rule;

	CHECK_MSG(recurrence_parse(text, &rule).status == RECURRENCE_OK, "%s is refused", text);
	return rule;
}

/* The next three days of a series that begins on Wednesday, 2030-01-30. */
static void
check_days(const char *parts, const char *expected)
{
	Day first = day_of(2030, 1, 30);
	char text[100];
	Recurrence rule;
	int length = 0;

	snprintf(text, sizeof(text), "COUNT=4;FREQ=%s", parts);
	rule = parsed(text);
	for (Day day = first + 1; length < 18 && day < first + 1000; day++)
	{
		struct tm date = date_of(day);

		if (recurrence_falls_on(&rule, first, day))
			length += (int) strftime(text + length, sizeof(text) - length, " %m-%d", &date);
	}
	CHECK_STR(text + 1, expected);
}

static void
rules_choose_their_days(void)
{
	check_days("DAILY;INTERVAL=10", "02-09 02-19 03-01");
	check_days("DAILY;BYDAY=MO,FR", "02-01 02-04 02-08");
	check_days("WEEKLY", "02-06 02-13 02-20");
	check_days("WEEKLY;INTERVAL=2;BYDAY=WE,SU", "02-03 02-13 02-17");
	check_days("WEEKLY;INTERVAL=2;BYDAY=WE,SU;WKST=SU", "02-10 02-13 02-24");
	check_days("MONTHLY", "03-30 04-30 05-30");
	check_days("MONTHLY;BYMONTHDAY=-1", "01-31 02-28 03-31");
	check_days("MONTHLY;BYDAY=+2TU,-1FR", "02-12 02-22 03-12");
	check_days("MONTHLY;BYDAY=FR;BYMONTHDAY=13", "09-13 12-13 06-13");
	check_days("MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "01-31 02-28 03-29");
}

static void
the_calendar_is_that_of_libc(void)
{
	Recurrence ends = parsed("FREQ=MONTHLY;BYMONTHDAY=-1;COUNT=2");
	Recurrence mondays = parsed("FREQ=WEEKLY;BYDAY=MO;COUNT=2");

	for (int i = 0; i < 100000; i++)
	{
		Day day = i % 2 == 0 ? random_between(-2451545, 200000) : random_between(0, 106751991);

		if (!CHECK_INT(recurrence_falls_on(&ends, day - 1, day), date_of(day + 1).tm_mday == 1) ||
			!CHECK_INT(recurrence_falls_on(&mondays, day - 1, day), date_of(day).tm_wday == 1))
			break;
	}
}

static void
ends_are_read_however_spelt(void)
{
	Recurrence rule = parsed(" rrule:Until=20320229t010203z;freq=daily;\r\n");

	CHECK_INT(rule.until_kind, UNTIL_UTC);
	CHECK_INT(rule.until_day, day_of(2032, 2, 29));
	CHECK_INT(rule.until_second, 3723);
	CHECK_INT(parsed("FREQ=DAILY;UNTIL=20320229T010203").until_kind, UNTIL_LOCAL);
	CHECK_INT(parsed("FREQ=DAILY;UNTIL=20320229").until_kind, UNTIL_DATE);
	CHECK_INT(parsed("FREQ=DAILY;COUNT=99999999999999999999").count, INT_MAX);
}

static void
faults_name_their_part(void)
{
	static const struct
	{
		const char *text;
		RecurrenceStatus status;
		const char *part;
	} cases[] = {
		{"", RECURRENCE_NO_FREQUENCY, ""},
		{"COUNT=2", RECURRENCE_NO_FREQUENCY, "COUNT=2"},
		{"FREQ=DAILY", RECURRENCE_ENDLESS, "FREQ=DAILY"},
		{"weekly", RECURRENCE_MALFORMED, "weekly"},
		{"FREQ=DAILY;;COUNT=2", RECURRENCE_MALFORMED, ""},
		{"FREQ=HOURLY;COUNT=2", RECURRENCE_UNSUPPORTED, "FREQ=HOURLY"},
		{"FREQ=YEARLY;BYWEEKNO=2", RECURRENCE_UNSUPPORTED, "BYWEEKNO=2"},
		{"BYMONTH=13", RECURRENCE_BAD_VALUE, "BYMONTH=13"},
		{"BYMONTH=-1", RECURRENCE_BAD_VALUE, "BYMONTH=-1"},
		{"BYDAY=54MO", RECURRENCE_BAD_VALUE, "BYDAY=54MO"},
		{"COUNT=2;count=3", RECURRENCE_REPEATED, "count=3"},
		{"COUNT=0", RECURRENCE_BAD_VALUE, "COUNT=0"},
		{"COUNT=2x", RECURRENCE_BAD_VALUE, "COUNT=2x"},
		{"INTERVAL=-1", RECURRENCE_BAD_VALUE, "INTERVAL=-1"},
		{"UNTIL=21000229", RECURRENCE_BAD_VALUE, "UNTIL=21000229"},
		{"UNTIL=20300101T1200", RECURRENCE_BAD_VALUE, "UNTIL=20300101T1200"},
		{"BYDAY=MO,", RECURRENCE_BAD_VALUE, "BYDAY=MO,"},
		{"FREQ=MONTHLY;BYDAY=6MO", RECURRENCE_BAD_VALUE, "BYDAY=6MO"},
		{"BYMONTHDAY=-32", RECURRENCE_BAD_VALUE, "BYMONTHDAY=-32"},
		{"BYSETPOS=0", RECURRENCE_BAD_VALUE, "BYSETPOS=0"},
		{"FREQ=WEEKLY;BYDAY=1MO;COUNT=2", RECURRENCE_MISPLACED, "BYDAY=1MO"},
		{"FREQ=WEEKLY;BYMONTHDAY=1;COUNT=2", RECURRENCE_MISPLACED, "BYMONTHDAY=1"},
		{"FREQ=MONTHLY;BYSETPOS=1;COUNT=2", RECURRENCE_MISPLACED, "BYSETPOS=1"},
		{"FREQ=DAILY;UNTIL=20300101;COUNT=2", RECURRENCE_MISPLACED, "UNTIL=20300101"},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		Recurrence rule;
		RecurrenceFault fault = recurrence_parse(cases[i].text, &rule);
		char part[100];

		if (!CHECK_MSG(fault.status == cases[i].status, "%s gives %d", cases[i].text, fault.status))
			continue;
		snprintf(part, sizeof(part), "%.*s", fault.length, fault.part);
		CHECK_STR(part, cases[i].part);
	}
}

static void
damaged_rules_are_read_within_bounds(void)
{
	static const char whole[] = "RRULE:FREQ=MONTHLY;UNTIL=20301231T170000Z;BYDAY=-1FR,MO;BYMONTHDAY=31,-2;BYSETPOS=1";

	for (int i = 0; i < 5000; i++)
	{
		int length = (int) random_between(1, sizeof(whole) - 1);
		char *text = memcpy(allocate_zeroed(&test_allocator, length + 1, 1), whole, length);
		Recurrence rule;
		RecurrenceFault fault;

		text[random_below(length)] = (char) random_between(1, 255);
		fault = recurrence_parse(text, &rule);
		CHECK(fault.status == RECURRENCE_OK || (fault.part >= text && fault.part + fault.length <= text + length));
	}
}

int
main(void)
{
	RUN(rules_choose_their_days);
	RUN(the_calendar_is_that_of_libc);
	RUN(ends_are_read_however_spelt);
	RUN(faults_name_their_part);
	RUN(damaged_rules_are_read_within_bounds);
	return check_done();
}
