/*
 * rrule.c
 *	  The daily, weekly, monthly and yearly recurrence rules of RFC 5545.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "algo/parse/rrule.h"

#define MAX_MONTH_DAYS 31
#define MAX_MONTH_WEEKS 5
#define MAX_YEAR_WEEKS 53
#define MONTHS 12
#define SPACE " \t\r\n"

/* Since January 2000. */
typedef int64_t Month;

/* Years begin in March, so that leap days come last, and count from -4800, so that none is negative. */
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

Day
day_add_months(Day day, int64_t months)
{
	Month month = month_of(day);
	Day later = month_start(month + months) + day - month_start(month);

	return later < month_start(month + months + 1) ? later : month_start(month + months + 1) - 1;
}

int64_t
whole_months_between(Day start, Day end)
{
	return start - month_start(month_of(start)) == end - month_start(month_of(end)) ? month_of(end) - month_of(start)
																					: 0;
}

/* Is the item that has so many before and after it in one of the places? */
static bool
is_placed(const Places *places, int64_t before, int64_t after)
{
	return places->from_start[before + 1] || places->from_end[after + 1];
}

/* From 0, for January. */
static int
place_in_year(Month month)
{
	return (int) ((month % MONTHS + MONTHS) % MONTHS);
}

/* One day, week, month or year.  The numbers of consecutive ones are consecutive. */
typedef struct Period
{
	int64_t number;
	Day start;
	Day end;
} Period;

static Period
period_of(const Recurrence *rule, Day first, Day day)
{
	Month month = month_of(day);
	Month january = month - place_in_year(month);
	Day week = day - weekday_of(day - rule->week_start);

	if (rule->frequency == FREQUENCY_DAILY)
		return (Period){day - first, day, day + 1};
	if (rule->frequency == FREQUENCY_WEEKLY)
		return (Period){(week + WEEKDAYS - 1 - first) / WEEKDAYS, week, week + WEEKDAYS};
	if (rule->frequency == FREQUENCY_MONTHLY)
		return (Period){month - month_of(first), month_start(month), month_start(month + 1)};
	return (Period){
		(january + MONTHS - 1 - month_of(first)) / MONTHS, month_start(january), month_start(january + MONTHS)};
}

static bool
numbers_weekdays_by_year(const Recurrence *rule)
{
	return rule->frequency == FREQUENCY_YEARLY && !rule->months.any;
}

static bool
is_chosen_weekday(const Recurrence *rule, Day first, Day day)
{
	Month month = month_of(day);
	Period period = numbers_weekdays_by_year(rule) ? period_of(rule, first, day)
												   : (Period){0, month_start(month), month_start(month + 1)};

	return is_placed(
		&rule->weekdays[weekday_of(day)], (day - period.start) / WEEKDAYS, (period.end - 1 - day) / WEEKDAYS);
}

/* By BYMONTH, and by BYDAY and BYMONTHDAY or, if the rule has neither, by being like the first day. */
static bool
is_chosen(const Recurrence *rule, Day first, Day day)
{
	Month month = month_of(day);
	int64_t before = day - month_start(month);

	if ((rule->months.any && !rule->months.from_start[place_in_year(month) + 1]) ||
		(rule->by_weekday && !is_chosen_weekday(rule, first, day)))
		return false;
	if (rule->month_days.any)
		return is_placed(&rule->month_days, before, month_start(month + 1) - 1 - day);
	if (rule->by_weekday || rule->frequency == FREQUENCY_DAILY)
		return true;
	if (rule->frequency == FREQUENCY_WEEKLY)
		return weekday_of(day) == weekday_of(first);
	return before == first - month_start(month_of(first)) &&
		   (!numbers_weekdays_by_year(rule) || place_in_year(month) == place_in_year(month_of(first)));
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
	return !rule->positions.any || is_placed(&rule->positions,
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

/* Exchange writes a space after each. */
static bool
take_comma(Cursor *text)
{
	if (!take_word(text, ","))
		return false;
	while (take_word(text, " "))
		;
	return true;
}

/* Negative if it counts from the end. */
static bool
take_place(Cursor *text, int most, int *place)
{
	bool from_end = !take_word(text, "+") && take_word(text, "-");

	if (!take_number(text, 0, 1, most, place))
		return false;
	*place = from_end ? -*place : *place;
	return true;
}

static void
add_place(Places *places, int place)
{
	places->any = true;
	*(place < 0 ? &places->from_end[-place] : &places->from_start[place]) = true;
}

static bool
take_places(Cursor *text, int least, int most, Places *places)
{
	int place;

	while (take_place(text, most, &place) && place >= least)
	{
		add_place(places, place);
		if (!take_comma(text))
			return true;
	}
	return false;
}

typedef struct Parser
{
	Recurrence *rule;
	int highest_ordinal; /* in BYDAY, from either end */
} Parser;

static bool
take_freq(Cursor *text, Parser *parser)
{
	int frequency;

	if (!take_choice(text, (const char *const[]){"DAILY", "WEEKLY", "MONTHLY", "YEARLY", NULL}, &frequency))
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
		int weekday;
		int place;

		if (take_weekday(text, &weekday))
			for (place = 1; place <= MAX_YEAR_WEEKS; place++)
				add_place(&parser->rule->weekdays[weekday], place);
		else if (take_place(text, MAX_YEAR_WEEKS, &place) && take_weekday(text, &weekday))
		{
			add_place(&parser->rule->weekdays[weekday], place);
			parser->highest_ordinal = abs(place) > parser->highest_ordinal ? abs(place) : parser->highest_ordinal;
		}
		else
			return false;
	} while (take_comma(text));
	return true;
}

static bool
take_bymonthday(Cursor *text, Parser *parser)
{
	return take_places(text, -MAX_MONTH_DAYS, MAX_MONTH_DAYS, &parser->rule->month_days);
}

static bool
take_bymonth(Cursor *text, Parser *parser)
{
	return take_places(text, 1, MONTHS, &parser->rule->months);
}

static bool
take_bysetpos(Cursor *text, Parser *parser)
{
	return take_places(text, -MAX_PLACE, MAX_PLACE, &parser->rule->positions);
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
	BYMONTH,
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
	[FREQ] = {"FREQ=", take_freq, "FREQ is DAILY, WEEKLY, MONTHLY or YEARLY."},
	[INTERVAL] = {"INTERVAL=", take_interval, "INTERVAL is a whole number, at least 1."},
	[COUNT] = {"COUNT=", take_count, "COUNT is a whole number, at least 1."},
	[UNTIL] = {"UNTIL=", take_until, "Write UNTIL as 20301231, 20301231T170000 or 20301231T170000Z."},
	[BYDAY] = {"BYDAY=",
			   take_byday,
			   "BYDAY lists days such as MO,WE or, numbered up to 5 in a month and 53 in a year, 2TU,-1FR."},
	[BYMONTHDAY] = {"BYMONTHDAY=", take_bymonthday, "BYMONTHDAY lists numbers from 1 to 31 or -1 to -31."},
	[BYMONTH] = {"BYMONTH=", take_bymonth, "BYMONTH lists numbers from 1 to 12."},
	[BYSETPOS] = {"BYSETPOS=", take_bysetpos, "BYSETPOS lists numbers from 1 to 366 or -1 to -366."},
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
						"Use only FREQ, INTERVAL, COUNT, UNTIL, BYDAY, BYMONTHDAY, BYMONTH, BYSETPOS and WKST.");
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
		return fault_at(whole, RECURRENCE_NO_FREQUENCY, "Add FREQ=DAILY, FREQ=WEEKLY, FREQ=MONTHLY or FREQ=YEARLY.");
	if (parser->highest_ordinal > MAX_MONTH_WEEKS && !numbers_weekdays_by_year(rule))
		return fault_at(seen[BYDAY], RECURRENCE_BAD_VALUE, kinds[BYDAY].advice);
	if (parser->highest_ordinal > 0 && rule->frequency < FREQUENCY_MONTHLY)
		return fault_at(
			seen[BYDAY], RECURRENCE_MISPLACED, "Number the days of BYDAY only with FREQ=MONTHLY or FREQ=YEARLY.");
	if (rule->month_days.any && rule->frequency == FREQUENCY_WEEKLY)
		return fault_at(seen[BYMONTHDAY], RECURRENCE_MISPLACED, "Use BYMONTHDAY with any FREQ but WEEKLY.");
	if (rule->positions.any && !rule->by_weekday && !rule->month_days.any && !rule->months.any)
		return fault_at(
			seen[BYSETPOS], RECURRENCE_MISPLACED, "Add a BYDAY, BYMONTHDAY or BYMONTH for BYSETPOS to choose from.");
	if (rule->count > 0 && rule->until_kind != UNTIL_NONE)
		return fault_at(seen[UNTIL], RECURRENCE_MISPLACED, "Give COUNT or UNTIL, but not both.");
	if (rule->count == 0 && rule->until_kind == UNTIL_NONE)
		return fault_at(whole, RECURRENCE_ENDLESS, "Add COUNT or UNTIL.");
	return NO_FAULT;
}

static Cursor
trimmed(Cursor text)
{
	while (text.at < text.end && strchr(SPACE, *text.at) != NULL)
		text.at++;
	while (text.end > text.at && strchr(SPACE, text.end[-1]) != NULL)
		text.end--;
	return text;
}

RecurrenceFault
recurrence_parse(const char *text, Recurrence *rule)
{
	Cursor whole = trimmed((Cursor){text, text + strlen(text)});
	Cursor seen[PART_KINDS] = {0};
	Parser parser = {rule, 0};

	*rule = (Recurrence){.interval = 1};
	take_word(&whole, "RRULE:");
	for (const char *at = whole.at; at < whole.end;)
	{
		const char *semicolon = memchr(at, ';', whole.end - at);
		Cursor part = {at, semicolon != NULL ? semicolon : whole.end};
		RecurrenceFault fault = parse_part(trimmed(part), &parser, seen);

		if (fault.status != RECURRENCE_OK)
			return fault;
		at = part.end + 1;
	}
	return check_parts(whole, &parser, seen);
}
