/*
 * candidates.h
 *	  A fleet, read for one window, on which a job is to be placed.
 */
#ifndef RESCHED_PLACEMENT_CANDIDATES_H
#define RESCHED_PLACEMENT_CANDIDATES_H

#include "algo/fleet/instance_score.h"
#include "tables/builtin/fleet.h"

/* Some copies of a unit.  A unit is one booking, or several that must share an instance. */
typedef struct Job
{
	Wish wish; /* its demand is that of a whole unit */
	const Resources *parts;
	int part_count; /* 0 if the unit is one booking */
	int replicas;
	const InstanceStrategy *strategy;
	const char *cluster_strategy; /* or NULL */
} Job;

typedef struct Site
{
	Account *account;
	NullableDatum cluster;
	Span span;	/* for which it was read; its capacity was read from then on for ever */
	Room *room; /* the last that was worked out */
} Site;

typedef struct Survey
{
	const Job *job;
	Inquiry inquiry; /* of a whole unit */
	Inquiry *parts;
	int part_count; /* at least 1 */
	Span span;
	Site *sites; /* in the fleet's order */
	int count;
} Survey;

/* The reading must outlive it. */
extern Survey *survey_read(const Job *job, const Fleet *fleet, Reading *reading, Span span);

/* Reads the site again, for the survey's present span. */
extern void survey_refresh(const Survey *survey, Site *site);

/* In the site's own span.  It must not be changed. */
extern const Room *site_room(const Site *site, Outlook outlook);

static inline bool
site_is_current(const Survey *survey, const Site *site)
{
	return site->span.start == survey->span.start;
}

/* Places one unit, part by part, giving a placement for each.  The room stays as it is. */
extern bool survey_place(const Survey *survey, Account *account, Span span, const Room *room, Placement *placements);

/* How many units fit in the room, up to "most". */
extern int survey_count(const Survey *survey, const Site *site, const Room *room, int most);

/* The demand of all replicas together. */
extern Resources job_total(const Job *job);

#endif
