use super::*;

fn frame(stream: u64, number: u64, bytes: usize) -> NumberedFrame {
    let stream = Some(Id {
        high: 0,
        low: stream,
    });
    let from = Some(Id::default().part(Part::Cell));
    let message = vec![number as u8; bytes].into();
    let part = client::Part::Cell.into();
    NumberedFrame {
        from,
        stream,
        number,
        message,
        part,
        ..NumberedFrame::default()
    }
}

fn welcomed() -> Session<()> {
    let mut session = Session::new(Id::default(), Id::default(), 1, Welcome::default(), 0);
    session.take_frame(frame(1, 1, 1), ShardId(5), 0);
    assert_eq!(session.take_unread().len(), 2);
    session
}

fn call(turn: u32, number: u64) -> client::Call {
    client::Call {
        part: client::Part::Cell.into(),
        number,
        turn,
        ..Default::default()
    }
}

#[test]
fn frames_reach_the_client_once_and_in_order_and_never_from_a_replaced_stream() {
    let mut session = welcomed();
    for (stream, number) in [(1, 3), (1, 2), (1, 2), (1, 3), (2, 1), (1, 4)] {
        session.take_frame(frame(stream, number, 1), ShardId(5), 0);
    }
    assert_eq!(session.take_unread().as_slice().concat(), [2, 3, 1]);
}

#[test]
fn a_cell_gets_a_receipt_for_every_third_frame_and_for_each_that_is_out_of_order() {
    let mut session = welcomed();
    let cell = ShardId::of_space("a");
    let receipts = [
        (2, 0),
        (3, 50_000),
        (4, 100_000),
        (5, 150_000),
        (7, 160_000),
        (5, 170_000),
    ]
    .map(|(number, now)| {
        session
            .take_frame(frame(1, number, 1), cell, now)
            .map(|it| it.progress.unwrap().delivered)
    });
    assert_eq!(receipts, [Some(2), None, None, Some(5), Some(5), Some(5)]);
}

#[test]
fn a_receipt_goes_alone_when_frames_stop_or_the_gap_between_them_changes() {
    let mut session = welcomed();
    let cell = ShardId::of_space("a");
    for (number, now) in [(1, 0), (2, 50_000)] {
        let frame = NumberedFrame {
            part: client::Part::Cell.into(),
            ..frame(2, number, 1)
        };
        session.take_frame(frame, cell, now);
    }

    assert_eq!(session.take_overdue_receipt(150_000), None);
    let (to, receipt) = session.take_overdue_receipt(175_000).unwrap();
    assert_eq!((to, receipt.progress.unwrap().delivered), (cell, 2));
    assert_eq!(session.take_overdue_receipt(SECOND), None);

    session.set_frame_gap(100_000, SECOND);
    let (_, receipt) = session.take_overdue_receipt(SECOND).unwrap();
    assert_eq!(receipt.frame_gap, 100_000);
}

#[test]
fn nothing_of_an_earlier_turn_crosses_in_either_direction() {
    let mut session = welcomed();
    session.call(call(0, 1), ()).unwrap();
    session.take_frame(
        NumberedFrame {
            turn: 9,
            ..frame(2, 1, 1)
        },
        ShardId(5),
        0,
    );
    assert_eq!(session.take_unread().len(), 2);
    assert_eq!(
        session
            .take_frame(
                NumberedFrame {
                    turn: 8,
                    ..frame(3, 1, 1)
                },
                ShardId(5),
                0
            )
            .unwrap()
            .progress,
        None
    );
    session.call(call(0, 2), ()).unwrap();
    assert!(session.is_settled() && !session.has_unread());
    assert_eq!(
        session.call(call(2, 1), ()).unwrap_err().reason,
        "there has been no turn 2"
    );
    session.call(call(1, 1), ()).unwrap();
    assert!(!session.is_settled());
}

#[test]
fn a_late_frame_does_not_bring_back_a_watch_that_has_ended_or_started_again() {
    let mut session = welcomed();
    for (stream, number, last) in [
        (4, 1, false),
        (4, 2, true),
        (4, 1, false),
        (6, 1, false),
        (5, 1, false),
    ] {
        let watched = NumberedFrame {
            part: client::Part::Watched.into(),
            last,
            ..frame(stream, number, 1)
        };
        session.take_frame(watched, ShardId(5), 0);
    }
    assert_eq!(session.take_unread().as_slice().concat(), [1, 2, 1]);
}

#[test]
fn a_client_that_does_not_read_is_closed_and_costs_bounded_memory() {
    for (bytes, frames, kept) in [(1 << 20, 10, 4), (0, 100_000, 65_537)] {
        let mut session = welcomed();
        for number in 2..frames {
            session.take_frame(frame(1, number, bytes), ShardId(5), 0);
        }
        assert_eq!(session.take_unread().len(), kept);
        assert_eq!(session.close.unwrap().code, "too_slow");
    }
}

#[test]
fn a_flood_of_calls_is_refused() {
    let mut session = welcomed();
    let refusal = (1..).find_map(|number| {
        session
            .call(call(0, number), ())
            .err()
            .map(|close| (number, close.code))
    });
    assert_eq!(refusal, Some((1025, "too_many_calls".to_owned())));
}

#[test]
fn silence_on_either_side_closes_the_session_when_it_is_due() {
    for (frames, code) in [(true, "timeout"), (false, "unavailable")] {
        let mut session = welcomed();
        if frames {
            session.take_frame(frame(1, 2, 1), ShardId(5), SECOND);
        } else {
            session.hear(SECOND);
        }
        session.check_silence(session.due_at() - 1);
        assert_eq!((session.due_at(), &session.close), (30 * SECOND, &None));
        session.check_silence(session.due_at());
        assert_eq!(session.close.unwrap().code, code);
    }
}
