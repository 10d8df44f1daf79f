#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using System.Linq;
    using Cellmesh.Wire;

    internal enum Sight { Ready, Entered, Left, WatchStarted, WatchEnded }

    /// <summary>All that a client sees, kept up to date from frames.</summary>
    internal sealed class World
    {
        public readonly Dictionary<EntityId, Replica> InView = new Dictionary<EntityId, Replica>();
        public readonly Dictionary<EntityId, Replica> Watched = new Dictionary<EntityId, Replica>();
        private readonly Dictionary<EntityId, Replica> known = new Dictionary<EntityId, Replica>();
        private readonly Dictionary<EntityId, Series> watches = new Dictionary<EntityId, Series>();
        private readonly Series account = new Series();
        private readonly Action<Sight, Replica> report;
        private readonly Action<Replica, Change> reportChange;
        private readonly Action<SpaceInfo?> reportSpace;

        /// <summary>Present while the client is with another entity than the one that logged in.</summary>
        private Series? avatar;
        private Series cell = new Series();
        private Timeline? timeline;
        private EntityId accountId;

        public World(Action<Sight, Replica> report, Action<Replica, Change> reportChange, Action<SpaceInfo?> reportSpace) =>
            (this.report, this.reportChange, this.reportSpace) = (report, reportChange, reportSpace);

        public Replica? Account => account.Source;
        public Replica? Player { get; private set; }
        public SpaceInfo? Space { get; private set; }

        /// <summary>A watch may have ended while the client was away. One that has not comes back with its next frame.</summary>
        public void Welcome(EntityId entity)
        {
            accountId = entity;
            foreach (var series in watches.Values) Clear(series, null);
            foreach (var replica in Watched.Values) report(Sight.WatchEnded, replica);
            watches.Clear();
            Watched.Clear();
        }

        public void HandOver(EntityId entity)
        {
            Player = null;
            var gone = cell.Sightings.Values.Concat(avatar?.Sightings.Values ?? Enumerable.Empty<Sighting>()).ToList();
            LeaveView(cell.Sightings.Values);
            Forget(gone, null);
            if (Space is not null) reportSpace(null);
            (avatar, cell, Space, timeline) = (entity == accountId ? null : new Series(), new Series(), null, null);
            if (avatar is null && Account is not null) report(Sight.Ready, Player = Account);
        }

        public void Apply(Frame frame, long arrivalMicros)
        {
            var series = SeriesOf(frame);
            if (frame.Reset) Clear(series, frame.Source);
            if (frame.Leaves.Count > 0) Drop(series, frame.Leaves, frame.Source);
            series.Schema = frame.Schema ?? series.Schema;
            if (series == cell) ApplyTick(frame, arrivalMicros);
            foreach (var enter in frame.Enters) Enter(series, enter);
            foreach (var move in Move.ReadAll(frame.Moves)) series[move.ShortId].Track?.Add(move);
            foreach (var update in frame.Updates) Edits.Apply(series[update.ShortId], update.Edits, reportChange);
            if (frame.EndsWatch) EndWatch(frame.Entity);
        }

        public void Advance(long nowMicros) => timeline?.Advance(nowMicros);

        /// <summary>Finds a call and the part that takes it: one of the entity in control, or else the account's base part.</summary>
        public (Part Part, Shape? Args)? FindCall(string name)
        {
            var ofBase = (avatar ?? account).FindCall(name);
            var ofCell = cell.FindCall(name);

            // The part that takes a call has the last word on it, since the two may run different versions of the game.
            var call = ofBase ?? ofCell;
            if (ofBase?.Part != Part.Base && ofCell?.Part == Part.Cell) call = ofCell;
            if (call?.Part == Part.Cell) return (Part.Cell, call.Args);
            if (call is not null) return (avatar is null ? Part.Base : Part.Avatar, call.Args);

            var ofAccount = account.FindCall(name);
            return ofAccount?.Part == Part.Base ? (Part.Base, ofAccount.Args) : null;
        }

        private Series SeriesOf(Frame frame) => frame.Part switch
        {
            Part.Base => account,
            Part.Cell => cell,
            Part.Avatar => avatar ?? throw new InvalidDataException("a frame is from an avatar, and there is none"),
            _ => watches.GetValueOrDefault(frame.Entity) ?? (watches[frame.Entity] = new Series()),
        };

        private void ApplyTick(Frame frame, long arrivalMicros)
        {
            if (frame.Reset)
            {
                (Space, timeline) = (frame.Space, frame.Space is null ? null : new Timeline(frame.Space));
                reportSpace(Space);
            }
            else if (timeline is not null && frame.Tick != timeline.Newest + 1)
            {
                throw new InvalidDataException($"tick {frame.Tick} follows tick {timeline.Newest}");
            }
            timeline?.Observe(frame.Tick, arrivalMicros);
        }

        private void Enter(Series series, Enter enter)
        {
            if (series.Schema is null || enter.Kind >= series.Schema.Kinds.Count)
            {
                throw new InvalidDataException($"kind {enter.Kind} is not in the schema");
            }
            var kind = series.Schema.Kinds[(int)enter.Kind];
            var isNew = !known.ContainsKey(enter.Entity);
            var replica = isNew ? known[enter.Entity] = new Replica(enter.Entity, kind.Name) : known[enter.Entity];
            var track = series == cell && timeline is not null ? new Track(timeline, enter.Pose) : null;
            var sighting = new Sighting(replica, kind, track);
            if (!series.Sightings.TryAdd(enter.ShortId, sighting))
            {
                throw new InvalidDataException($"short id {enter.ShortId} is taken");
            }
            replica.Sightings.Add(sighting);

            if (enter.ShortId == 0 && Player is null && (series == cell || series == (avatar ?? account)))
            {
                report(Sight.Ready, Player = replica);
            }
            if (series == cell && InView.TryAdd(replica.Id, replica)) report(Sight.Entered, replica);
            if (series == watches.GetValueOrDefault(replica.Id) && Watched.TryAdd(replica.Id, replica))
            {
                report(Sight.WatchStarted, replica);
            }
            Edits.Apply(sighting, enter.Edits, isNew ? null : reportChange);
        }

        private void EndWatch(EntityId entity)
        {
            watches.Remove(entity);
            if (Watched.Remove(entity, out var replica)) report(Sight.WatchEnded, replica);
        }

        private void Clear(Series series, EntityId? returning) => Drop(series, series.Sightings.Keys.ToList(), returning);

        private void Drop(Series series, List<uint> shortIds, EntityId? returning)
        {
            var gone = new List<Sighting>();
            foreach (var shortId in shortIds)
            {
                gone.Add(series[shortId]);
                series.Sightings.Remove(shortId);
            }
            if (series == cell) LeaveView(gone);
            Forget(gone, returning);
        }

        private void LeaveView(IEnumerable<Sighting> gone)
        {
            foreach (var sighting in gone)
            {
                if (InView.Remove(sighting.Replica.Id)) report(Sight.Left, sighting.Replica);
            }
        }

        /// <summary>
        /// An entity that is still seen otherwise loses these sightings' fields. Any other keeps them, as its last values.
        /// A game holds on to the player and to the entity that a series is from, so a reset does not make those new replicas.
        /// </summary>
        private void Forget(List<Sighting> gone, EntityId? returning)
        {
            var ended = new HashSet<Sighting>(gone);
            foreach (var sighting in gone)
            {
                var replica = sighting.Replica;
                if (replica != Player && replica.Id != returning && replica.Sightings.TrueForAll(ended.Contains))
                {
                    known.Remove(replica.Id);
                    continue;
                }
                replica.Sightings.Remove(sighting);
                foreach (var (field, before) in sighting.Values)
                {
                    reportChange(replica, new Change(ChangeKind.Removed, field, Array.Empty<Value>(), before, null));
                }
            }
        }
    }
}
