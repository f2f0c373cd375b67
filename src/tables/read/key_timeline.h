/*
 * key_timeline.h
 *	  The timeline of one key under one rule, read from the tables.
 */
#ifndef RESCHED_TABLES_READ_KEY_TIMELINE_H
#define RESCHED_TABLES_READ_KEY_TIMELINE_H

#include "tables/builtin/devices.h"
#include "tables/read/heap_scan.h"
#include "tables/read/rule.h"

typedef struct Account
{
	const Rule *rule;
	const Reading *reading;
	const Datum *key;
	Timeline timeline;
	Devices devices;
	bool holds_cards;	  /* some load that was read is pinned to one */
	bool raised_memory;	  /* of a card, above what a load has pinned */
	bool may_be_unpinned; /* some load that was read asks for cards, and has no pins of any */
	bool lacks_cards;	  /* for the unpinned loads */

	/* A transaction in flight that must end before anything can be judged, as when its row could not be read. */
	Writer opaque_writer;

	/* Versions of loads that are posted as if they had been read. */
	const Version *unwritten;
	int unwritten_count;

	struct Meter *meter; /* of an owner's bookings; made when first needed */

	/* Loads in flight, until the versions of each row are merged. */
	struct Unsettled *unsettled;
	int unsettled_count;
	int unsettled_room;
} Account;

/* An account with nothing read yet.  The key and the reading must outlive it. */
extern Account *account_create(const Rule *rule, const Reading *reading, Dimensions *dimensions, const Datum *key);

/* One that can be added to without changing the original. */
extern Account account_copy(const Account *account);

/* Those that the reading asks for, or all if a device has failed, since what is pinned to it counts differently. */
static inline PinScope
account_pins(const Account *account)
{
	return account->devices.failures != NULL ? PINS_ALL : account->reading->pins;
}

/* Reads the devices that those pins call for. */
extern void account_read_devices(Account *account);

/* Reads the bounds in the span, and the loads that they bear on. */
extern void account_read_span(Account *account, Span span);

/* Parts of that, for those who post loads themselves. */
extern void account_read_bounds(Account *account, Span span);
extern void account_finish_loads(Account *account);

/* Creates it, and reads the devices and the span. */
extern Account *account_read(const Rule *rule, const Reading *reading, Dimensions *dimensions, const Datum *key,
							 Span span);

/* A transaction in flight that is changing it, or NO_WRITER. */
extern Writer account_any_writer(const Account *account);

/* The accounts of many keys, read with one scan of each table. */
typedef struct Accounts
{
	const Rule *rule;
	const Reading *reading;
	Dimensions *dimensions;
	KeyMap *by_key;
	List *list; /* in the order added */

	/* Which keys to add as their loads are read; none if there are no parts. */
	uint32 part;
	uint32 parts;
} Accounts;

extern Accounts accounts_create(const Rule *rule, const Reading *reading, Dimensions *dimensions, int expected);
extern Account *accounts_add(Accounts *accounts, const Datum *key);

/* Reads the accounts that were added, devices included. */
extern void accounts_read(Accounts *accounts, Span span);

/* Adds and reads the account of every key that has load in the span, or of one of several parts of them. */
extern void accounts_read_all(Accounts *accounts, Span span, uint32 part, uint32 parts);

/* For a source's post function: starts the version's entry. */
extern Entry *account_add_entry(Account *account, const Version *version, Role role);

/* The same for a load that counts in full even beside another version of its row. */
extern Entry *account_add_unmerged(Account *account, const Version *version, Role role, Span span);

/* For the same: whether a column can be read.  If not, the account is marked opaque. */
extern bool account_can_read(Account *account, const Source *source, const Version *version, int column);

#endif
