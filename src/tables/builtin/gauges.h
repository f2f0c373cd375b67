/*
 * gauges.h
 *	  The quotas that bear on an owner, and what they measure.
 *
 * An account is an owner together with all beneath it.  A gauge is one measure of an account's bookings, such as the
 * gpu that they take on cards of one model.  Each is a dimension of the owner's timeline, so one check judges them all.
 */
#ifndef RESCHED_GAUGES_H
#define RESCHED_GAUGES_H

#include "tables/builtin/owner_tree.h"
#include "tables/builtin/takings.h"
#include "util/calendar.h"

#define DEFAULT_OWNER "*"

/* A rule about single bookings is a limit of 0 on the hours by which they break it. */
typedef enum GaugeKind
{
	GAUGE_DURATION,
	GAUGE_ADVANCE,
	GAUGE_HOLD,
	GAUGE_AMOUNT,
	GAUGE_ANYTHING /* the bookings that take any amount, for a quota of '0' */
} GaugeKind;

#define RULE_GAUGES GAUGE_AMOUNT

/* One version of a row of quotas. */
typedef struct Quota
{
	int64 id;
	Datum owner;
	Span span;
	RowState row_state;
	Xid xid;
	Resources amount;
	Resources hours;
	bool per_child;
	const Period *period; /* or NULL */
	NullableDatum zone;
	Models models;
	bool exempts_preemptible;
	const Interval *rules[RULE_GAUGES]; /* or NULL */
} Quota;

typedef struct Account
{
	Owner *owner;
	Tenure tenure; /* of the timeline's key in it */
	List *gauges;
	List *active; /* those that a bound caps in the span that was read last */
} Account;

typedef struct Gauge
{
	GaugeKind kind;
	const char *name; /* of the amount, or of the rule's column */
	int dimension;
	Account *account;
	const Quota *quota; /* one of those that measure in this way */
} Gauge;

/* What one quota allows of one gauge. */
typedef struct Bound
{
	Gauge *gauge;
	const Quota *quota;
	Role role;
	Amount cap;
	Span span;
	RowState row_state;
	Xid xid;
} Bound;

/* The rule_state of an owner's timeline. */
typedef struct Ledger
{
	OwnerTree *tree; /* NULL on the timeline of a row's own versions, which has amounts in place of gauges */
	List *accounts;
	List *bounds;
	Meter *meter;
	Span span;						 /* that was read last */
	struct Membership **memberships; /* by Owner's number */
	int membership_count;
} Ledger;

static inline Ledger *
ledger_of(const KeyTimeline *kt)
{
	Assert(kt->rule->kind == RULE_QUOTA);
	return kt->rule_state;
}

extern const char *const rule_columns[RULE_GAUGES];

/* Refuses what is wrong with it. */
extern Quota *quota_from_version(const TableDesc *desc, const RowVersion *version);

/* Is it certain that the view would find none?  This costs next to nothing. */
extern bool has_no_quotas(const Rule *rule, const ReadView *view);

/* For the RuleRoutine: finds the accounts, gauges and bounds. */
extern void ledger_read(KeyTimeline *kt);

/* NULL for a dimension that only another reading had. */
extern Gauge *ledger_gauge(const Ledger *ledger, int dimension);

/* The tightest that is in force in the span, or NULL. */
extern const Bound *ledger_bound(const Ledger *ledger, int dimension, Span span, bool is_budget);

/* quota_rule.c */

/* The part of the span in which the timeline's key is in the account. */
extern Span span_in_account(const Account *account, Span span);

/* Is the new booking charged as the old one was for its demand, so that it can be set off against that? */
extern bool booking_is_charged_alike(const TableDesc *desc, const RowVersion *new, const RowVersion *old);

/* budget_periods.c */

/* The time whose loads bear on the bound within the span. */
extern Span bound_reach(const Bound *bound, Span span);

/* Adds its entries for the span, once the timeline has its loads. */
extern void bound_enter(Timeline *timeline, const Bound *bound, Span span);

/* Is the span so long that it depends on the loads which of its periods get an entry? */
extern bool bound_may_skip_periods(const Bound *bound, Span span);

/* charges.c */

/* A booking, written or not, as far as quotas go.  Until it has an instance it takes only its demand. */
typedef struct Charge
{
	Holder holder;
	bool is_preemptible;
	bool is_hold;
	Instant expires;
} Charge;

/* Adds entries with the state and id of "like".  If the timeline's last has been begun for it, that holds what it can.
 */
extern void ledger_charge(KeyTimeline *kt, Owner *owner, const Charge *charge, const Entry *like, bool is_begun);

/* Is the owner in an account that has an active gauge? */
extern bool ledger_counts(KeyTimeline *kt, Owner *owner);

/* quota_words.c */

/* Such as 'gpu on cards of model "H100"'. */
extern char *gauge_in_words(const Gauge *gauge);

/* What it means that the gauge is exceeded.  NULL for an amount, which has figures to say that. */
extern char *breach_in_words(const Gauge *gauge);

/* Where the bound comes from, or NULL if that is a row of the account's own. */
extern char *source_in_words(const Bound *bound);

/* quota_rule.c */

extern Rule describe_quota_rule(CacheEntry *cache, const Rule *instances);

/* The keys of the owners that have a live booking in the span, and of those above them. */
extern List *owners_in_use(const Rule *rule, ReadView *view, Span span);

#endif
