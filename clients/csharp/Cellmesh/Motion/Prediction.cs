#nullable enable

namespace Cellmesh.Motion
{
    using System;
    using System.Collections.Generic;
    using System.Numerics;
    using Cellmesh.Wire;

    // Each input is sent, applied to the predicted state, and kept. When a frame says which inputs the server has played, the
    // prediction starts again from the server's state and "replays" the rest. If that ends somewhere else, the difference is a
    // "correction", which is drawn away smoothly.

    /// <summary>Predicts the player's own entity, so that it answers the controls at once, and is the clock for its inputs.</summary>
    /// <typeparam name="TInput">The game's input, from <c>cellmesh codegen</c>.</typeparam>
    /// <typeparam name="TState">What is predicted: the position, and whatever else a step depends on.</typeparam>
    public class Prediction<TInput, TState> where TInput : ICall<Value>
    {
        /// <summary>After a stall, the ticks of at most this many seconds are made up for.</summary>
        private const float CatchUpSecondsMax = 0.1f;

        /// <summary>Each input that the server has to spare makes the client's tick longer by this share.</summary>
        private const float SlowdownPerSpare = 1f / 16;
        private const float SlowdownMax = 0.25f;

        /// <summary>Half of a correction is drawn away in this many seconds.</summary>
        private const float SmoothingHalfLife = 0.05f;

        /// <summary>A correction of more metres than this is a teleport, and is drawn as one.</summary>
        private const float SnapDistance = 3;
        private readonly Client client;
        private readonly Func<Value, TInput> readInput;
        private readonly Func<Replica, Position, TState> serverState;
        private readonly Func<TState, TInput, float, TState> step;
        private readonly Func<TState, Position> positionOf;

        /// <summary>The inputs that the server has not played yet, each with its call's number.</summary>
        private readonly Queue<(ulong Number, TInput Input)> pending = new Queue<(ulong, TInput)>();

        /// <summary>The turn of control in which the pending inputs are numbered.</summary>
        private uint turn;

        /// <summary>Null unless the player is in a space.</summary>
        private Running? running;

        /// <summary>A prediction that starts when the player is in a space.</summary>
        /// <param name="client">Sends the inputs.</param>
        /// <param name="readInput">The input's generated <c>FromValue</c>, with which each input is copied.</param>
        /// <param name="serverState">The state that the server has, from the player and its position, which is not rounded.</param>
        /// <param name="step">Plays one tick of so many seconds. It runs again in each replay, so give it no other effect.</param>
        /// <param name="position">Where a state has the player.</param>
        public Prediction(
            Client client,
            Func<Value, TInput> readInput,
            Func<Replica, Position, TState> serverState,
            Func<TState, TInput, float, TState> step,
            Func<TState, Position> position)
        {
            this.client = client;
            this.readInput = readInput;
            this.serverState = serverState;
            this.step = step;
            positionOf = position;
        }

        /// <summary>The state after the last input. It is the type's default while <see cref="Position"/> is null.</summary>
        public TState? State => running is null ? default : running.State;

        /// <summary>
        /// Where to draw the player: part of the way through the last input's step, with corrections smoothed. Null outside a
        /// space.
        /// </summary>
        public Position? Position
        {
            get
            {
                if (running is null) return null;

                var predicted = positionOf(running.State);
                var drawn = ToVector(predicted) - running.LastStep * (1 - running.TickShare) + running.Offset;
                return new Position(drawn.X, drawn.Y, drawn.Z, predicted.Facing);
            }
        }

        /// <summary>How many metres the last <see cref="Update"/> has moved the predicted position, if it had a new frame.</summary>
        public float? Correction { get; private set; }

        /// <summary>
        /// Call this after each <see cref="Client.Poll"/>. It takes in the newest frame, and then sends and applies the inputs
        /// that are due. None is due outside a space, after the end, or while a second's inputs wait for the server.
        /// </summary>
        /// <param name="nextInput">Is called once for each input.</param>
        /// <exception cref="RefusalException">An input does not fit the game's schema.</exception>
        public void Update(Func<TInput> nextInput)
        {
            var nowMicros = client.NowMicros;
            var world = client.World;

            Correction = null;
            if (turn != client.Turn)
            {
                turn = client.Turn;
                pending.Clear();
                running = null;
            }
            if (world is not { InputAck: { } ack, Space: { } space, Player: { } player })
            {
                running = null;
                return;
            }

            if (running is null || running.FrameTick != world.Tick)
            {
                var tickSeconds = 1f / space.TickHz;
                running = Restart(Replay(player, ack, tickSeconds), world.Tick, tickSeconds, nowMicros);
            }

            var ticks = running.PassTime(ack.Spare, nowMicros);
            var due = client.IsClosedToCalls ? 0 : Math.Min(ticks, space.TickHz - pending.Count);
            for (var sent = 0; sent < due; sent++)
            {
                if (!TrySend(running, nextInput())) break;
            }
        }

        private static Vector3 ToVector(Position position) => new Vector3(position.X, position.Y, position.Z);

        private Vector3 VectorOf(TState state) => ToVector(positionOf(state));

        /// <summary>Plays the inputs that the server has not played yet, from the server's state.</summary>
        private TState Replay(Replica player, InputAck ack, float tickSeconds)
        {
            while (pending.TryPeek(out var oldest) && oldest.Number <= ack.LastCall) pending.Dequeue();

            var state = serverState(player, new Position(ack.X, ack.Y, ack.Z, player.Position?.Facing ?? 0));
            foreach (var (_, input) in pending) state = step(state, input, tickSeconds);
            return state;
        }

        /// <summary>Goes on from a replayed state, and notes how far that corrects the earlier prediction.</summary>
        private Running Restart(TState state, ulong frameTick, float tickSeconds, long nowMicros)
        {
            var next = new Running(state, frameTick, tickSeconds) { UpdatedAtMicros = nowMicros };
            if (running is null) return next;

            var error = VectorOf(running.State) - VectorOf(state);
            Correction = error.Length();
            next.UpdatedAtMicros = running.UpdatedAtMicros;
            next.TickShare = running.TickShare;
            if (Correction <= SnapDistance)
            {
                next.LastStep = running.LastStep;
                next.Offset = running.Offset + error;
            }
            return next;
        }

        /// <summary>False if the client takes no call just now. The input is then not applied either.</summary>
        private bool TrySend(Running current, TInput input)
        {
            var args = input.ToValue();
            ulong number;
            try
            {
                number = client.SendInput(input.Name, args);
            }
            catch (Exception error) when (error is ClosedException or RefusalException { Code: "too_many_calls" })
            {
                return false;
            }

            var copy = readInput(args);
            pending.Enqueue((number, copy));

            var before = VectorOf(current.State);
            current.State = step(current.State, copy, current.TickSeconds);
            current.LastStep = VectorOf(current.State) - before;
            return true;
        }

        private sealed class Running
        {
            /// <summary>The tick of the frame that <see cref="State"/> builds on.</summary>
            public readonly ulong FrameTick;
            public readonly float TickSeconds;
            public TState State;
            public long UpdatedAtMicros;

            /// <summary>How much of the present tick has passed, from 0 to 1.</summary>
            public float TickShare;

            /// <summary>How far the last input has moved the player.</summary>
            public Vector3 LastStep;

            /// <summary>What is left to draw away of the corrections.</summary>
            public Vector3 Offset;

            public Running(TState state, ulong frameTick, float tickSeconds)
            {
                State = state;
                FrameTick = frameTick;
                TickSeconds = tickSeconds;
            }

            /// <summary>Fades the corrections, runs the clock for inputs, and returns how many ticks have begun.</summary>
            public int PassTime(uint spare, long nowMicros)
            {
                var elapsed = (float)((nowMicros - UpdatedAtMicros) / 1e6);
                UpdatedAtMicros = nowMicros;
                Offset *= MathF.Pow(0.5f, elapsed / SmoothingHalfLife);

                var slowdown = Math.Min(spare * SlowdownPerSpare, SlowdownMax);
                var counted = Math.Min(elapsed, Math.Max(CatchUpSecondsMax, TickSeconds));
                var ticks = TickShare + counted / (TickSeconds * (1 + slowdown));
                TickShare = ticks % 1;
                if (ticks >= 1) LastStep = Vector3.Zero;
                return (int)ticks;
            }
        }
    }

    /// <summary>A prediction whose whole state is the player's position.</summary>
    /// <typeparam name="TInput">The game's input, from <c>cellmesh codegen</c>.</typeparam>
    public sealed class Prediction<TInput> : Prediction<TInput, Position> where TInput : ICall<Value>
    {
        /// <summary>A prediction that starts when the player is in a space.</summary>
        /// <param name="client">Sends the inputs.</param>
        /// <param name="readInput">The input's generated <c>FromValue</c>, with which each input is copied.</param>
        /// <param name="step">Plays one tick of so many seconds. It runs again in each replay, so give it no other effect.</param>
        public Prediction(Client client, Func<Value, TInput> readInput, Func<Position, TInput, float, Position> step)
            : base(client, readInput, (_, position) => position, step, position => position)
        {
        }
    }
}
