#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>One connection to a gate, as the game's thread sees it. Nothing here blocks or calls back.</summary>
    internal interface IConnection : IDisposable
    {
        /// <summary>Moves the received messages into the queue. Returns why the connection ended, or null if it has not.</summary>
        ClosedException? Take(Queue<(byte[] Bytes, long ArrivalMicros)> messages);

        void Send(byte[] message);

        /// <summary>Sets what pings acknowledge from now on. When <c>Welcomed</c> first becomes true, a ping goes at once.</summary>
        void Acknowledge(AckState ackState);
    }
}
