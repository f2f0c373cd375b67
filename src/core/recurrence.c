/*
 * recurrence.c
 *	  The daily, weekly and monthly recurrence rules of RFC 5545.
 */
#include <limits.h>
#include <string.h>

#include "core/recurrence.h"

#define MAX_MONTH_DAYS 31
#define MAX_MONTH_WEEKS 5
#define SPACE " \t\r\n"

/* Since January 2000. */
typedef int64_t Month;

/* Counts in years that begin in March, so that leap days come last, from the year -4800, so that nothing is negative.
 */
static Day
month_start(Month month)
{
	const int64_t cycles = 17; /* of 400 years, before 2000 */
	int64_t months = month - 2 + cycles * 4800;
	int64_t years = months / 12;
	int64_t leap_days = years / 4 - years / 100 + years / 400;

	return years * 365 + leap_days + (months % 12 * 153 + 2) / 5 - cycles * 146097 + 31 + 29;
}

static Month
month_of(Day day)
{
	Month month = day * 4800 / 146097 + 1;

	while (month_start(month) > day)
		month--;
	return month;
}

static int
weekday_of(Day day)
{
	const int of_day_zero = 5;

	return (int) ((day % WEEKDAYS + WEEKDAYS + of_day_zero) % WEEKDAYS);
}

static bool
has_places(Places places)
{
	return places.from_start != 0 || places.from_end != 0;
}

/* Is the item that has so many before and after it in one of the places? */
static bool
is_placed(Places places, int64_t before, int64_t after)
{
	return (places.from_start >> (before + 1) & 1) || (places.from_end >> (after + 1) & 1);
}

/* One day, week or month.  The numbers of consecutive ones are consecutive. */
typedef struct Period
{
	int64_t number;
	Day start;
	Day end;
} Period;

static Period
period_of(const Recurrence *rule, Day first, Day day)
{
	Month month;

	if (rule->frequency == FREQUENCY_DAILY)
		return (Period){day - first, day, day + 1};
	if (rule->frequency == FREQUENCY_WEEKLY)
	{
		Day start = day - weekday_of(day - rule->week_start);

		return (Period){(start + WEEKDAYS - 1 - first) / WEEKDAYS, start, start + WEEKDAYS};
	}
	month = month_of(day);
	return (Period){month - month_of(first), month_start(month), month_start(month + 1)};
}

/* By BYDAY and BYMONTHDAY or, if the rule has neither, by being like the first day. */
static bool
is_chosen(const Recurrence *rule, Day first, Day day)
{
	Month month = month_of(day);
	int64_t before = day - month_start(month);
	int64_t after = month_start(month + 1) - 1 - day;

	if (rule->by_weekday && !is_placed(rule->weekdays[weekday_of(day)], before / WEEKDAYS, after / WEEKDAYS))
		return false;
	if (has_places(rule->month_days))
		return is_placed(rule->month_days, before, after);
	if (rule->by_weekday || rule->frequency == FREQUENCY_DAILY)
		return true;
	if (rule->frequency == FREQUENCY_WEEKLY)
		return weekday_of(day) == weekday_of(first);
	return before == first - month_start(month_of(first));
}

static int
count_chosen(const Recurrence *rule, Day first, Day start, Day end)
{
	int count = 0;

	for (Day day = start; day < end; day++)
		count += is_chosen(rule, first, day);
	return count;
}

bool
recurrence_falls_on(const Recurrence *rule, Day first, Day day)
{
	Period period = period_of(rule, first, day);

	if (period.number % rule->interval != 0 || !is_chosen(rule, first, day))
		return false;
	return !has_places(rule->positions) || is_placed(rule->positions,
													 count_chosen(rule, first, period.start, day),
													 count_chosen(rule, first, day + 1, period.end));
}

/* What is left to read.  The take_ functions move past what they accept. */
typedef struct Cursor
{
	const char *at;
	const char *end;
} Cursor;

/* In either case, whatever the locale. */
static bool
take_word(Cursor *text, const char *word)
{
	const char *at = text->at;

	for (; *word != '\0'; word++, at++)
		if (at == text->end || (*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at) != *word)
			return false;
	text->at = at;
	return true;
}

static bool
take_choice(Cursor *text, const char *const *words, int *choice)
{
	for (*choice = 0; words[*choice] != NULL; (*choice)++)
		if (take_word(text, words[*choice]))
			return true;
	return false;
}

static bool
take_weekday(Cursor *text, int *weekday)
{
	return take_choice(text, (const char *const[]){"MO", "TU", "WE", "TH", "FR", "SA", "SU", NULL}, weekday);
}

/* Of exactly "width" digits, or of any number of them if that is 0. */
static bool
take_number(Cursor *text, int width, int least, int most, int *number)
{
	int digits = 0;

	*number = 0;
	for (; text->at < text->end && *text->at >= '0' && *text->at <= '9' && (width == 0 || digits < width); digits++)
	{
		int digit = *text->at++ - '0';

		*number = *number > (INT_MAX - digit) / 10 ? INT_MAX : *number * 10 + digit;
	}
	return digits > 0 && digits >= width && *number >= least && *number <= most;
}

static bool
take_place(Cursor *text, int most, Places *places)
{
	bool from_end = !take_word(text, "+") && take_word(text, "-");
	int place;

	if (!take_number(text, 0, 1, most, &place))
		return false;
	*(from_end ? &places->from_end : &places->from_start) |= UINT32_C(1) << place;
	return true;
}

static bool
take_places(Cursor *text, Places *places)
{
	while (take_place(text, MAX_MONTH_DAYS, places))
		if (!take_word(text, ","))
			return true;
	return false;
}

typedef struct Parser
{
	Recurrence *rule;
	bool has_ordinals;
} Parser;

static bool
take_freq(Cursor *text, Parser *parser)
{
	int frequency;

	if (!take_choice(text, (const char *const[]){"DAILY", "WEEKLY", "MONTHLY", NULL}, &frequency))
		return false;
	parser->rule->frequency = frequency;
	return true;
}

static bool
take_interval(Cursor *text, Parser *parser)
{
	return take_number(text, 0, 1, INT_MAX, &parser->rule->interval);
}

static bool
take_count(Cursor *text, Parser *parser)
{
	return take_number(text, 0, 1, INT_MAX, &parser->rule->count);
}

static bool
take_date(Cursor *text, Day *date)
{
	int year, month, day;
	Month number;

	if (!take_number(text, 4, 0, 9999, &year) || !take_number(text, 2, 1, 12, &month) ||
		!take_number(text, 2, 1, MAX_MONTH_DAYS, &day))
		return false;
	number = (year - 2000) * 12 + month - 1;
	*date = month_start(number) + day - 1;
	return *date < month_start(number + 1);
}

static bool
take_until(Cursor *text, Parser *parser)
{
	Recurrence *rule = parser->rule;
	int hour, minute, second;

	rule->until_kind = UNTIL_DATE;
	if (!take_date(text, &rule->until_day))
		return false;
	if (!take_word(text, "T"))
		return true;
	if (!take_number(text, 2, 0, 23, &hour) || !take_number(text, 2, 0, 59, &minute) ||
		!take_number(text, 2, 0, 60, &second))
		return false;

	/* A leap second still belongs to its minute. */
	rule->until_second = hour * 3600 + minute * 60 + (second == 60 ? 59 : second);
	rule->until_kind = take_word(text, "Z") ? UNTIL_UTC : UNTIL_LOCAL;
	return true;
}

static bool
take_byday(Cursor *text, Parser *parser)
{
	parser->rule->by_weekday = true;
	do
	{
		Places places = {0};
		int weekday;

		if (take_weekday(text, &weekday))
			places.from_start = UINT32_MAX;
		else if (take_place(text, MAX_MONTH_WEEKS, &places) && take_weekday(text, &weekday))
			parser->has_ordinals = true;
		else
			return false;
		parser->rule->weekdays[weekday].from_start |= places.from_start;
		parser->rule->weekdays[weekday].from_end |= places.from_end;
	} while (take_word(text, ","));
	return true;
}

static bool
take_bymonthday(Cursor *text, Parser *parser)
{
	return take_places(text, &parser->rule->month_days);
}

static bool
take_bysetpos(Cursor *text, Parser *parser)
{
	return take_places(text, &parser->rule->positions);
}

static bool
take_wkst(Cursor *text, Parser *parser)
{
	return take_weekday(text, &parser->rule->week_start);
}

enum
{
	FREQ,
	INTERVAL,
	COUNT,
	UNTIL,
	BYDAY,
	BYMONTHDAY,
	BYSETPOS,
	WKST,
	PART_KINDS
};

static const struct
{
	const char *opening;
	bool (*take_value)(Cursor *text, Parser *parser);
	const char *advice;
} kinds[PART_KINDS] = {
	[FREQ] = {"FREQ=", take_freq, "FREQ is DAILY, WEEKLY or MONTHLY. For every year, add INTERVAL=12 to MONTHLY."},
	[INTERVAL] = {"INTERVAL=", take_interval, "INTERVAL is a whole number, at least 1."},
	[COUNT] = {"COUNT=", take_count, "COUNT is a whole number, at least 1."},
	[UNTIL] = {"UNTIL=", take_until, "Write UNTIL as 20301231, 20301231T170000 or 20301231T170000Z."},
	[BYDAY] = {"BYDAY=", take_byday, "BYDAY lists days such as MO,WE or, with 1 to 5 or -1 to -5, such as 2TU,-1FR."},
	[BYMONTHDAY] = {"BYMONTHDAY=", take_bymonthday, "BYMONTHDAY lists numbers from 1 to 31 or -1 to -31."},
	[BYSETPOS] = {"BYSETPOS=", take_bysetpos, "BYSETPOS lists numbers from 1 to 31 or -1 to -31."},
	[WKST] = {"WKST=", take_wkst, "WKST is MO, TU, WE, TH, FR, SA or SU."},
};

#define NO_FAULT ((RecurrenceFault){RECURRENCE_OK, NULL, 0, NULL})

static RecurrenceFault
fault_at(Cursor part, RecurrenceStatus status, const char *advice)
{
	return (RecurrenceFault){status, part.at, (int) (part.end - part.at), advice};
}

/* Notes the part in "seen", under its kind. */
static RecurrenceFault
parse_part(Cursor part, Parser *parser, Cursor *seen)
{
	Cursor text = part;
	int kind = 0;

	if (memchr(part.at, '=', part.end - part.at) == NULL)
		return fault_at(part, RECURRENCE_MALFORMED, "Write the rule as FREQ=WEEKLY;BYDAY=MO,WE;COUNT=10.");
	while (kind < PART_KINDS && !take_word(&text, kinds[kind].opening))
		kind++;
	if (kind == PART_KINDS)
		return fault_at(part,
						RECURRENCE_UNSUPPORTED,
						"Use only FREQ, INTERVAL, COUNT, UNTIL, BYDAY, BYMONTHDAY, BYSETPOS and WKST.");
	if (seen[kind].at != NULL)
		return fault_at(part, RECURRENCE_REPEATED, "Give each part once.");
	seen[kind] = part;
	if (!kinds[kind].take_value(&text, parser) || text.at != text.end)
		return fault_at(part, kind == FREQ ? RECURRENCE_UNSUPPORTED : RECURRENCE_BAD_VALUE, kinds[kind].advice);
	return NO_FAULT;
}

static RecurrenceFault
check_parts(Cursor whole, const Parser *parser, const Cursor *seen)
{
	const Recurrence *rule = parser->rule;

	if (seen[FREQ].at == NULL)
		return fault_at(whole, RECURRENCE_NO_FREQUENCY, "Add FREQ=DAILY, FREQ=WEEKLY or FREQ=MONTHLY.");
	if (parser->has_ordinals && rule->frequency != FREQUENCY_MONTHLY)
		return fault_at(seen[BYDAY], RECURRENCE_MISPLACED, "Number the days of BYDAY only with FREQ=MONTHLY.");
	if (has_places(rule->month_days) && rule->frequency == FREQUENCY_WEEKLY)
		return fault_at(seen[BYMONTHDAY], RECURRENCE_MISPLACED, "Use BYMONTHDAY with FREQ=MONTHLY or FREQ=DAILY.");
	if (has_places(rule->positions) && !rule->by_weekday && !has_places(rule->month_days))
		return fault_at(seen[BYSETPOS], RECURRENCE_MISPLACED, "Add a BYDAY or BYMONTHDAY for BYSETPOS to choose from.");
	if (rule->count > 0 && rule->until_kind != UNTIL_NONE)
		return fault_at(seen[UNTIL], RECURRENCE_MISPLACED, "Give COUNT or UNTIL, but not both.");
	if (rule->count == 0 && rule->until_kind == UNTIL_NONE)
		return fault_at(whole, RECURRENCE_ENDLESS, "Add COUNT or UNTIL.");
	return NO_FAULT;
}

RecurrenceFault
recurrence_parse(const char *text, Recurrence *rule)
{
	Cursor whole = {text + strspn(text, SPACE), text + strlen(text)};
	Cursor seen[PART_KINDS] = {0};
	Parser parser = {rule, false};

	*rule = (Recurrence){.interval = 1};
	while (whole.end > whole.at && strchr(SPACE, whole.end[-1]) != NULL)
		whole.end--;
	take_word(&whole, "RRULE:");
	for (const char *at = whole.at; at < whole.end;)
	{
		const char *semicolon = memchr(at, ';', whole.end - at);
		Cursor part = {at, semicolon != NULL ? semicolon : whole.end};
		RecurrenceFault fault = parse_part(part, &parser, seen);

		if (fault.status != RECURRENCE_OK)
			return fault;
		at = part.end + 1;
	}
	return check_parts(whole, &parser, seen);
}
