/*
 * rrule.h
 *	  The daily, weekly, monthly and yearly recurrence rules of RFC 5545.
 *
 * A rule chooses days of the Gregorian calendar.  Clocks and zones are the caller's.
 */
#ifndef RESCHED_RRULE_H
#define RESCHED_RRULE_H

#include <stdbool.h>
#include <stdint.h>

/* Since 2000-01-01, and not before the year -4800. */
typedef int64_t Day;

#define WEEKDAYS 7

typedef enum Frequency
{
	FREQUENCY_DAILY,
	FREQUENCY_WEEKLY,
	FREQUENCY_MONTHLY,
	FREQUENCY_YEARLY
} Frequency;

#define MAX_PLACE 366

/* Places in a sequence: element n is the nth from that end. */
typedef struct Places
{
	bool any;
	bool from_start[MAX_PLACE + 1];
	bool from_end[MAX_PLACE + 1];
} Places;

typedef enum UntilKind
{
	UNTIL_NONE,
	UNTIL_DATE,
	UNTIL_LOCAL,
	UNTIL_UTC
} UntilKind;

/* Weekdays count from Monday, which is 0. */
typedef struct Recurrence
{
	Frequency frequency;
	int interval;
	int week_start;
	bool by_weekday;
	Places weekdays[WEEKDAYS]; /* among the month's days of that name, or the year's if no month is named */
	Places months;
	Places month_days;
	Places positions; /* among the days that the rest chooses in one day, week, month or year */

	int count; /* 0 if there is an UNTIL instead */
	UntilKind until_kind;
	Day until_day;
	int until_second;
} Recurrence;

typedef enum RecurrenceStatus
{
	RECURRENCE_OK,
	RECURRENCE_MALFORMED,
	RECURRENCE_UNSUPPORTED,
	RECURRENCE_BAD_VALUE,
	RECURRENCE_REPEATED,
	RECURRENCE_MISPLACED, /* it does not go with the other parts */
	RECURRENCE_NO_FREQUENCY,
	RECURRENCE_ENDLESS
} RecurrenceStatus;

typedef struct RecurrenceFault
{
	RecurrenceStatus status;
	const char *part; /* within the text */
	int length;
	const char *advice; /* a sentence */
} RecurrenceFault;

/* A COUNT or INTERVAL beyond INT_MAX is read as that. */
extern RecurrenceFault recurrence_parse(const char *text, Recurrence *rule);

/* Does a series that began on "first" fall on a later day, COUNT and UNTIL aside? */
extern bool recurrence_falls_on(const Recurrence *rule, Day first, Day day);

/* The same day of the month, so many months later, or the last day if that month is too short. */
extern Day day_add_months(Day day, int64_t months);

/* The number of months from one day to another, if they are the same day of their months, and otherwise 0. */
extern int64_t whole_months_between(Day start, Day end);

#endif
