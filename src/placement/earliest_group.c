/*
 * earliest_group.c
 *	  The first window in which all of a job fits at once.
 *
 * A later window can hold more on a site only once its start has passed the
 * end of a booking or the start of some capacity.  So we keep, for each site,
 * how many units it took when last read and when it might take more, and read
 * only the sites whose time has come.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "placement/earliest_group.h"
#include "placement/why_not.h"

/* Reading a site costs about as much as this many rows do. */
#define ROWS_PER_READ 16

typedef struct Chance
{
	int units; /* at most, until "next" */
	Instant next;
} Chance;

Span
quest_first_window(const Quest *quest)
{
	return (Span){quest->within.start, duration_end(&quest->duration, quest->within.start)};
}

static Instant
next_change(const Timeline *timeline, Instant after)
{
	Instant next = INSTANT_MAX;

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];
		Instant change = entry->role == ROLE_LOAD ? entry->span.end : entry->span.start;

		if (change > after)
			next = Min(next, change);
	}
	return next;
}

static Chance
chance_of(const Survey *survey, const Site *site, Outlook outlook)
{
	const Timeline *timeline = &site->account->timeline;
	Chance chance = {survey_count(survey, site, site_room(site, outlook), survey->job->replicas), INSTANT_MAX};

	if (chance.units < survey->job->replicas)
		chance.next = next_change(timeline, site->span.start);
	return chance;
}

/* Passes over the changes before which not even the unit's first part would fit. */
static Instant
first_opening(const Survey *survey, const Site *site, Quest *quest, Instant from)
{
	const Inquiry *part = survey->parts;
	Quest own = *quest;
	Span found;
	bool opens;

	if (!can_ever_fit(survey, site))
		return INSTANT_MAX;
	own.within.start = from;
	opens = account_opening(account_create(site->account->rule, part->reading, part->dimensions, site->account->key),
							&part->ask,
							&own,
							&found);
	quest->rows_left = own.rows_left;
	return opens ? found.start : INSTANT_MAX;
}

static void
read_again(Survey *survey, Site *site, Quest *quest, Chance *chance)
{
	survey_refresh(survey, site);
	quest->rows_left -= site->account->timeline.entry_count + ROWS_PER_READ;
	*chance = chance_of(survey, site, quest->outlook);
	if (chance->units == 0 && chance->next < quest->within.end)
		chance->next = first_opening(survey, site, quest, chance->next);
}

/* Returns whether the sites might now hold the job between them. */
static bool
read_those_due(Survey *survey, Quest *quest, Chance *chances)
{
	int64 units = 0;

	for (int i = 0; i < survey->count; i++)
	{
		if (chances[i].next <= survey->span.start)
			read_again(survey, &survey->sites[i], quest, &chances[i]);
		units += chances[i].units;
	}
	return units >= survey->job->replicas;
}

static bool
fits_now(Survey *survey, Quest *quest, Chance *chances, Layout *layout)
{
	if (!read_those_due(survey, quest, chances))
		return false;
	for (int i = 0; i < survey->count; i++)
		if (chances[i].units > 0 && !site_is_current(survey, &survey->sites[i]))
			read_again(survey, &survey->sites[i], quest, &chances[i]);
	return layout_make(survey, quest->outlook, layout);
}

static Instant
next_chance(const Survey *survey, const Chance *chances)
{
	Instant next = INSTANT_MAX;

	for (int i = 0; i < survey->count; i++)
		next = Min(next, chances[i].next);
	return next;
}

/* A window that starts later and ends sooner can hold more on every site. */
static Instant
next_start(const Survey *survey, const Quest *quest, Chance *chances)
{
	Instant shortcut = duration_next_shortcut(&quest->duration, survey->span.start);

	for (int i = 0; i < survey->count; i++)
		chances[i].next = Min(chances[i].next, shortcut);
	return survey->span.end > quest->within.end ? shortcut : next_chance(survey, chances);
}

/* Returns the survey's start if the job fits there, and otherwise the next that is worth trying. */
static Instant
try_start(Survey *survey, Quest *quest, Chance *chances, Layout *layout)
{
	const Inquiry *inquiry = &survey->inquiry;
	Instant start = survey->span.start;
	Instant allowed;

	if (survey->span.end > quest->within.end)
		return next_start(survey, quest, chances);
	allowed = start_within_quotas(inquiry, (Takings){job_total(survey->job), NIL}, quest, start);
	if (allowed != start)
		return allowed;
	if (!fits_now(survey, quest, chances, layout))
		return next_start(survey, quest, chances);

	/* Only now is it known what the job takes. */
	return inquiry->wish.owner == (Datum) 0
			   ? start
			   : start_within_quotas(inquiry, layout_takings(survey, layout), quest, start);
}

bool
layout_earliest(Survey *survey, Quest *quest, Layout *layout)
{
	Chance *chances = palloc(survey->count * sizeof(Chance));
	Instant start = quest->within.start;

	for (int i = 0; i < survey->count; i++)
		chances[i] = chance_of(survey, &survey->sites[i], quest->outlook);
	while (start < quest->within.end && quest->rows_left >= 0)
	{
		CHECK_FOR_INTERRUPTS();
		survey->span = (Span){start, duration_end(&quest->duration, start)};
		start = try_start(survey, quest, chances, layout);
		if (start == survey->span.start)
			return true;
	}
	return false;
}
