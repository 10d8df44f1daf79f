#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using System.Threading;
    using System.Threading.Tasks;
    using Cellmesh.Wire;

    /// <summary>
    /// One socket to a gate, and the only part of the SDK that runs on other threads. A read loop and a write loop move messages
    /// between the socket and two queues, and a timer pings, so the session lives on while the game's thread is busy. One lock
    /// guards all mutable state. The first failure ends the connection, and is the one that is reported.
    /// </summary>
    internal sealed class Connection : IConnection
    {
        public const int MessageBytesMax = 32 << 20;

        /// <summary>Beyond this backlog the connection is dropped. The resume then sends the present state instead.</summary>
        private const int UnreadBytesMax = 32 << 20;

        /// <summary>Counted for each unread message, so that a flood of empty ones also reaches the limit.</summary>
        private const int MessageOverheadBytes = 64;

        /// <summary>Long enough to load a scene. A game that hangs must not keep its player in the world for ever.</summary>
        private const long UnpolledMicrosMax = 60_000_000;

        /// <summary>
        /// A gate answers pings however busy the game is, so a long silence means that it is gone. The silence is counted in
        /// heartbeats, not in time, so that a process that was suspended does not take a healthy gate for dead.
        /// </summary>
        private const int SilentHeartbeatsMax = 8;

        private readonly object sync = new object();
        private readonly Queue<(byte[], long)> unread = new Queue<(byte[], long)>();

        /// <summary>This queue needs no limit of its own, because the limit on unconfirmed calls bounds it.</summary>
        private readonly Queue<byte[]> unsent = new Queue<byte[]>();
        private readonly CancellationTokenSource ended = new CancellationTokenSource();
        private readonly GateEndpoint gate;
        private readonly Func<long> now;
        private readonly Timer heartbeatTimer;

        /// <summary>What the write loop awaits while it has nothing to send.</summary>
        private TaskCompletionSource<bool>? writerWakeup;
        private AckState ackState = AckState.BeforeWelcome;
        private ClosedException? failure;
        private bool isOpen;
        private bool isPingDue;
        private int unreadBytes;
        private int silentHeartbeats;
        private long polledAtMicros;

        public Connection(GateEndpoint gate, byte[] hello, Func<long> now, TimeSpan heartbeatPeriod)
        {
            this.gate = gate;
            this.now = now;
            polledAtMicros = now();
            unsent.Enqueue(hello);

            heartbeatTimer = new Timer(_ => OnHeartbeat(), null, heartbeatPeriod, heartbeatPeriod);
            _ = Task.Run(ReadLoop);
        }

        public ClosedException? Take(Queue<(byte[] Bytes, long ArrivalMicros)> messages)
        {
            lock (sync)
            {
                while (unread.TryDequeue(out var message)) messages.Enqueue(message);
                unreadBytes = 0;
                polledAtMicros = now();
                return failure;
            }
        }

        public void Send(byte[] message)
        {
            lock (sync)
            {
                unsent.Enqueue(message);
                WakeWriter();
            }
        }

        public void Acknowledge(AckState ackState)
        {
            lock (sync)
            {
                // The previous resume token stays valid until the gate gets a ping with Welcomed, so that ping goes at once.
                if (ackState.Welcomed && !this.ackState.Welcomed) PingSoon();
                this.ackState = ackState;
            }
        }

        public void Dispose() => Fail(new ClosedException("closed", "The client closed the connection."));

        private async Task ReadLoop()
        {
            try
            {
                using var transport = await gate.Connect(ended.Token).ConfigureAwait(false);
                // Not every platform lets a cancellation token interrupt a socket, but disposal always does.
                using var interruption = ended.Token.Register(transport.Dispose);
                lock (sync)
                {
                    isOpen = true;
                    silentHeartbeats = 0;
                }

                _ = WriteLoop(transport);
                while (await transport.Read(MessageBytesMax, ended.Token).ConfigureAwait(false) is byte[] message)
                {
                    Receive(message);
                }
                Fail(NetworkFailure("the gate hung up"));
            }
            catch (InvalidDataException error)
            {
                Fail(ClosedException.BadMessage(error));
            }
            catch (Exception error)
            {
                Fail(NetworkFailure(error.GetBaseException().Message, error));
            }
        }

        private async Task WriteLoop(ITransport transport)
        {
            try
            {
                while (true)
                {
                    var (message, wakeup) = NextToWrite();
                    if (message is not null) await transport.Write(message, ended.Token).ConfigureAwait(false);
                    else if (wakeup is not null) await wakeup.ConfigureAwait(false);
                    else return;
                }
            }
            catch (Exception)
            {
                // The read loop reports the failure. It may first receive a Close, which gives a better reason than this error.
            }
        }

        /// <summary>Gives a message to write, or else a task to wait for. It gives neither once the connection has ended.</summary>
        private (byte[]? Message, Task? Wakeup) NextToWrite()
        {
            lock (sync)
            {
                if (failure is not null) return (null, null);
                if (unsent.TryDequeue(out var message)) return (message, null);
                if (isPingDue)
                {
                    isPingDue = false;
                    return (ClientMessage.Ping((ulong)now(), ackState), null);
                }

                writerWakeup = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
                return (null, writerWakeup.Task);
            }
        }

        private void Receive(byte[] message)
        {
            lock (sync)
            {
                if (failure is not null) return;

                unread.Enqueue((message, now()));
                silentHeartbeats = 0;
                unreadBytes += message.Length + MessageOverheadBytes;
                if (unreadBytes <= UnreadBytesMax) return;
            }
            Fail(new ClosedException("not_polled", "Over 32 MiB waited for Poll."));
        }

        private void OnHeartbeat()
        {
            bool isSilent;
            bool isUnpolled;
            lock (sync)
            {
                silentHeartbeats++;
                isSilent = silentHeartbeats > SilentHeartbeatsMax;
                isUnpolled = now() - polledAtMicros > UnpolledMicrosMax;
                PingSoon();
            }

            if (isSilent) Fail(NetworkFailure("the gate does not answer"));
            else if (isUnpolled) Fail(new ClosedException("not_polled", "Poll was not called for a minute."));
        }

        private void PingSoon()
        {
            isPingDue = true;
            WakeWriter();
        }

        private void WakeWriter() => writerWakeup?.TrySetResult(true);

        private ClosedException NetworkFailure(string why, Exception? inner = null)
        {
            lock (sync)
            {
                return isOpen
                    ? new ClosedException("connection_lost", $"The connection was lost: {why}", inner)
                    : new ClosedException("unreachable", $"Cannot connect to {gate.Url.Authority}: {why}", inner);
            }
        }

        private void Fail(ClosedException cause)
        {
            lock (sync)
            {
                if (failure is not null) return;

                failure = cause;
                WakeWriter();
            }
            heartbeatTimer.Dispose();
            ended.Cancel();
        }
    }
}
