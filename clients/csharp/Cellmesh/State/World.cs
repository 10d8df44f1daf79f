#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using System.Linq;
    using Cellmesh.Wire;

    internal enum ReplicaEvent { Ready, Entered, Left, WatchStarted, WatchEnded }

    // The client's copy of the world, kept up to date from frames. "Frames" in docs/protocol.md gives the rules.
    //
    // Frames come in independent series: one from the account's base part, one from the avatar's base part, one from the
    // player's cell part, and one from each watched entity.
    //
    // Invariants:
    // - An entity that several series show is one Replica, with a PartState from each.
    // - InView holds what the cell series shows, and Watched holds the source of each watched series.
    // - The report functions only queue callbacks, so no game code runs while a frame is half applied.
    internal sealed class World
    {
        public readonly Dictionary<EntityId, Replica> InView = new Dictionary<EntityId, Replica>();
        public readonly Dictionary<EntityId, Replica> Watched = new Dictionary<EntityId, Replica>();
        private readonly Dictionary<EntityId, Replica> known = new Dictionary<EntityId, Replica>();
        private readonly Dictionary<EntityId, Series> watches = new Dictionary<EntityId, Series>();
        private readonly Series account = new Series();
        private readonly Action<ReplicaEvent, Replica> report;
        private readonly Action<Replica, Change> reportChange;
        private readonly Action<SpaceInfo?> reportSpace;

        /// <summary>Null unless the client controls another entity than the one that logged in.</summary>
        private Series? avatar;
        private Series cell = new Series();
        private Timeline? timeline;
        private EntityId accountId;

        public World(Action<ReplicaEvent, Replica> report, Action<Replica, Change> reportChange, Action<SpaceInfo?> reportSpace)
        {
            this.report = report;
            this.reportChange = reportChange;
            this.reportSpace = reportSpace;
        }

        public Replica? Account => account.Source;
        public Replica? Player { get; private set; }
        public SpaceInfo? Space { get; private set; }

        /// <summary>The tick of the last cell frame, or 0 outside a space.</summary>
        public ulong Tick => timeline?.Newest ?? 0;

        /// <summary>From the last cell frame, if the player takes inputs.</summary>
        public InputAck? InputAck { get; private set; }

        /// <summary>From the last Welcome, because a resume may reach a gate of another version.</summary>
        public bool CanSkipTicks { get; set; }

        /// <summary>The series from the base part of the entity in control.</summary>
        private Series PlayerBase => avatar ?? account;

        /// <summary>
        /// After a resume this ends every watch, because the server does not say which ones ended during the outage. The others
        /// start again with their next frames.
        /// </summary>
        public void Welcome(EntityId entity)
        {
            accountId = entity;
            foreach (var series in watches.Values) Clear(series, null);
            foreach (var replica in Watched.Values) report(ReplicaEvent.WatchEnded, replica);
            watches.Clear();
            Watched.Clear();
        }

        public void HandOver(EntityId entity)
        {
            Player = null;
            var removed = cell.ByShortId.Values.ToList();
            LeaveView(removed);
            if (avatar is not null) removed.AddRange(avatar.ByShortId.Values);
            Forget(removed, null);
            if (Space is not null) reportSpace(null);

            avatar = entity == accountId ? null : new Series();
            cell = new Series();
            Space = null;
            timeline = null;
            InputAck = null;

            // The account's series goes on through a handover, so after one back to the account it is ready at once.
            if (avatar is null && Account is not null) SetPlayer(Account);
        }

        public void Apply(Frame frame, long arrivalMicros)
        {
            var series = SeriesOf(frame);
            if (frame.Reset) Clear(series, frame.Source);
            if (frame.Leaves.Count > 0) Remove(series, frame.Leaves, frame.Source);
            series.Schema = frame.Schema ?? series.Schema;
            if (series == cell) ApplyTick(frame, arrivalMicros);

            foreach (var enter in frame.Enters) ApplyEnter(series, enter);
            foreach (var move in Move.ReadAll(frame.Moves)) series[move.ShortId].Track?.Add(move);
            foreach (var update in frame.Updates) Edits.Apply(series[update.ShortId], update.Edits, reportChange);

            if (frame.EndsWatch) EndWatch(frame.Entity);
        }

        public void Advance(long nowMicros) => timeline?.Advance(nowMicros);

        /// <summary>Call.drawn_tick for a call that is made now. 0 claims nothing.</summary>
        public ulong DrawnTickFor(Part part)
        {
            if (part != Part.Cell || Space is not { Rewinds: true } || timeline is null) return 0;

            return (ulong)Math.Round(Math.Max(timeline.Shown, timeline.First) * TickFraction.Steps, MidpointRounding.AwayFromZero);
        }

        /// <summary>Finds a call and the part that takes it: one of the entity in control, or else the account's base part.</summary>
        public (Part Part, Shape? Args)? FindCall(string name)
        {
            var playerCall = FindPlayerCall(name);
            if (playerCall?.Part == Part.Cell) return (Part.Cell, playerCall.Args);
            if (playerCall is not null) return (avatar is null ? Part.Base : Part.Avatar, playerCall.Args);

            var accountCall = account.FindCall(name);
            return accountCall?.Part == Part.Base ? (Part.Base, accountCall.Args) : null;
        }

        /// <summary>
        /// The schemas of both of the player's parts list all its calls, but during an upgrade they may be from different
        /// versions of the game. So a call is looked up first in the schema of the part that would run it.
        /// </summary>
        private ExposedCall? FindPlayerCall(string name)
        {
            var fromBase = PlayerBase.FindCall(name);
            if (fromBase?.Part == Part.Base) return fromBase;

            var fromCell = cell.FindCall(name);
            if (fromCell?.Part == Part.Cell) return fromCell;

            return fromBase ?? fromCell;
        }

        private Series SeriesOf(Frame frame) => frame.Part switch
        {
            Part.Base => account,
            Part.Cell => cell,
            Part.Avatar => avatar ?? throw new InvalidDataException("a frame is from an avatar, and there is none"),
            _ => WatchOf(frame.Entity),
        };

        private Series WatchOf(EntityId entity)
        {
            if (watches.TryGetValue(entity, out var series)) return series;

            series = new Series();
            watches.Add(entity, series);
            return series;
        }

        private void SetPlayer(Replica replica)
        {
            Player = replica;
            report(ReplicaEvent.Ready, replica);
        }

        private void ApplyTick(Frame frame, long arrivalMicros)
        {
            if (frame.Reset)
            {
                Space = frame.Space;
                timeline = Space is null ? null : new Timeline(Space);
                reportSpace(Space);
            }
            else if (timeline is not null && !CanFollow(timeline.Newest, frame.Tick))
            {
                throw new InvalidDataException($"tick {frame.Tick} follows tick {timeline.Newest}");
            }
            timeline?.Observe(frame.Tick, arrivalMicros);
            InputAck = frame.InputAck;
        }

        private bool CanFollow(ulong newest, ulong tick) => CanSkipTicks ? tick > newest : tick == newest + 1;

        private void ApplyEnter(Series series, Enter enter)
        {
            if (series.Schema is null || enter.Kind >= series.Schema.Kinds.Count)
            {
                throw new InvalidDataException($"kind {enter.Kind} is not in the schema");
            }

            var kind = series.Schema.Kinds[(int)enter.Kind];
            var isNew = !known.ContainsKey(enter.Entity);
            if (isNew) known.Add(enter.Entity, new Replica(enter.Entity, kind.Name));
            var replica = known[enter.Entity];

            var track = series == cell && timeline is not null ? new Track(timeline, enter.Pose) : null;
            var state = new PartState(replica, kind, track);
            if (!series.ByShortId.TryAdd(enter.ShortId, state))
            {
                throw new InvalidDataException($"short id {enter.ShortId} is taken");
            }
            replica.Parts.Add(state);

            var isPlayer = enter.ShortId == Frame.SourceShortId && (series == cell || series == PlayerBase);
            if (isPlayer && Player is null) SetPlayer(replica);
            if (series == cell && InView.TryAdd(replica.Id, replica)) report(ReplicaEvent.Entered, replica);
            if (series == watches.GetValueOrDefault(replica.Id) && Watched.TryAdd(replica.Id, replica))
            {
                report(ReplicaEvent.WatchStarted, replica);
            }

            // The first values of a new entity are not reported as changes.
            Edits.Apply(state, enter.Edits, isNew ? null : reportChange);
        }

        private void EndWatch(EntityId entity)
        {
            watches.Remove(entity);
            if (Watched.Remove(entity, out var replica)) report(ReplicaEvent.WatchEnded, replica);
        }

        private void Clear(Series series, EntityId? returning) => Remove(series, series.ByShortId.Keys.ToList(), returning);

        private void Remove(Series series, List<uint> shortIds, EntityId? returning)
        {
            var removed = new List<PartState>();
            foreach (var shortId in shortIds)
            {
                removed.Add(series[shortId]);
                series.ByShortId.Remove(shortId);
            }

            if (series == cell) LeaveView(removed);
            Forget(removed, returning);
        }

        private void LeaveView(IEnumerable<PartState> removed)
        {
            foreach (var state in removed)
            {
                if (InView.Remove(state.Replica.Id)) report(ReplicaEvent.Left, state.Replica);
            }
        }

        /// <summary>
        /// Deals with the parts that their series no longer show. An entity that another series still shows loses the fields of
        /// those parts. An entity that is gone altogether keeps them, so that a game can still read its last values.
        /// The player and the <paramref name="returning"/> entity, which enters again in this frame, count as still shown: a
        /// game keeps references to them, so they must stay the same objects through a reset.
        /// </summary>
        private void Forget(List<PartState> removed, EntityId? returning)
        {
            var removedSet = new HashSet<PartState>(removed);
            foreach (var state in removed)
            {
                var replica = state.Replica;
                if (replica != Player && replica.Id != returning && replica.Parts.TrueForAll(removedSet.Contains))
                {
                    known.Remove(replica.Id);
                    continue;
                }

                replica.Parts.Remove(state);
                foreach (var (field, before) in state.Values)
                {
                    reportChange(replica, new Change(ChangeKind.Removed, field, Array.Empty<Value>(), before, null));
                }
            }
        }
    }
}
